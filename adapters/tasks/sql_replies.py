"""The statement in a reply."""

import re
import sqlite3
from collections.abc import Sequence

from .answers import spoken
from .sql_database import MAX_STATEMENT

EXPLORE = "-- explore"

_FENCE = re.compile(r"```(?:(\w*)[ \t]*\n|(?:sql(?:ite)?[ \t])?)(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_MARK = re.compile(r"--[ \t]*explore[ \t]*$", re.MULTILINE | re.IGNORECASE)
_VERB = r"(?:SELECT|INSERT|REPLACE INTO|UPDATE|DELETE|WITH(?= [^\n]{1,200}? AS\s*\())\b"
# A verb in title case starts a sentence, not a statement.
_AT_LINE_START = re.compile(rf"^[ \t]*(?:{_VERB}|{_VERB.lower()})", re.MULTILINE)
_IN_BACKTICKS = re.compile(rf"`({_VERB} [^`]+)`", re.IGNORECASE)
_ANYWHERE = re.compile(rf"\b{_VERB}")


def grammar(verbs: Sequence[str], length: int) -> str:
    """GBNF for one statement on one line."""
    start = " | ".join(f'"{verb}"' for verb in verbs)
    return f'root ::= ({start}) " " [^;`\\r\\n]{{1,{length}}} ";"'


def read_statement(reply: str) -> tuple[str, bool]:
    """The statement, empty if there is none, and whether it is marked as exploration."""
    text, marks = _MARK.subn("", spoken(reply))
    fences: list[tuple[str, str]] = _FENCE.findall(text)
    tagged = [body for tag, body in fences if "sql" in tag.lower()]
    # A fence without the tag may hold the rows that the model expects.
    likely = [body for _, body in fences if re.search(_VERB, body, re.IGNORECASE)]
    statement = (tagged or likely or [_unfenced(text)])[-1].strip()
    if not re.sub(r"--.*|/\*.*?\*/|[\s;]", "", statement):
        return "", False
    if not sqlite3.complete_statement(statement):
        statement += "\n;" if "--" in statement.rpartition("\n")[2] else ";"
    return statement[: MAX_STATEMENT + 1], marks > 0


def _unfenced(text: str) -> str:
    start = _AT_LINE_START.search(text)
    if not start and (quoted := _IN_BACKTICKS.findall(text)):
        return quoted[-1]
    if start := start or _ANYWHERE.search(text):
        text = text[start.start() :]
    for semicolon in re.finditer(";", text[:MAX_STATEMENT]):
        if sqlite3.complete_statement(first := text[: semicolon.end()]):
            # Prose after the statement is dropped. A second statement stays, for SQLite to refuse.
            return text if _AT_LINE_START.match(text[semicolon.end() :].lstrip()) else first
    return text.partition("\n\n")[0]

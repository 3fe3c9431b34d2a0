"""How a model's reply splits into an action, talk, and private reasoning."""

import re

MAX_TALK = 300
"""Characters of talk that are passed on."""

TALK_GRAMMAR = r"""say ::= "Say: " word (" " word){0,9} "\n"
word ::= [A-Za-z0-9$.,!?']{1,12}
"""
"""GBNF for a line of talk. It counts words because one TwoDollar role is limited in words."""

_SAY = re.compile(r"^[ \t*_]*say[*_]*:[*_]*(.*)$", re.IGNORECASE | re.MULTILINE)
_NO_BRACKETS = str.maketrans("[]", "()")


def last_match(pattern: re.Pattern[str], reply: str) -> re.Match[str] | None:
    """Models name the moves that they weigh before the one that they choose."""
    matches = list(pattern.finditer(reply))
    return matches[-1] if matches else None


def split_talk(reply: str) -> tuple[str, str | None]:
    """The reply without its `Say:` lines, and the last of those."""
    said = last_match(_SAY, reply)
    return (_SAY.sub("", reply), defuse(said[1])) if said else (reply, None)


def defuse(talk: str | None) -> str | None:
    """One bounded line that can pass neither for an action nor for a message from the game."""
    return " ".join((talk or "").translate(_NO_BRACKETS).split())[:MAX_TALK].rstrip() or None

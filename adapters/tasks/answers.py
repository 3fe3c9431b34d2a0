"""The final answer in a reply. Where a reply offers several, all are kept, so that no judge passes it."""

import re

from ...events.base import storable

_MAX_REPLY = 20_000
_MAX_ANSWER = 4_000
_MAX_ACTION = 1_500
_KEPT_REASONING = 1_000

_LABEL = re.compile(
    r"(?:^|(?<=[.!?,] ))[ \t>#*_`-]{0,12}(?:(?:my|the|final|exact|correct) ){0,3}answer[*_ ]{0,4}[:：]",
    re.IGNORECASE,
)
_HEADING = re.compile(r"^[#*_ ]{1,8}(?:final )?answer[*_ ]{0,4}$", re.IGNORECASE)
_PHRASE = re.compile(r"\banswer(?: to [^.:\n]{1,40}?)? (?:is|would be)\b:?", re.IGNORECASE)
_BOXED = re.compile(r"\\(?:boxed|fbox)\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_WRAPPED = re.compile(r"(\*{1,3}|`{1,3}|\${1,2})([^*`$]+)\1(\.?)|\\[(\[](.+)\\[)\]](\.?)", re.DOTALL)
_OTHERWISE = re.compile(
    r"\W*(or|maybe|perhaps|possibly|alternatively|(but )?it (could|might|may))\b", re.IGNORECASE
)
_OR = re.compile(r"\b(or|maybe|perhaps|possibly|alternatively)\b", re.IGNORECASE)


def spoken(reply: str) -> str:
    """The reply without its private reasoning, and without what SQLite or the log cannot hold."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0][-_MAX_REPLY:]
    return storable(text).replace("\0", "").replace("\r\n", "\n").strip()


def final_answer(text: str, *, free_form: bool = False) -> str:
    """What `text` gives as its answer. With `free_form`, a reply that marks none is the answer as a whole."""
    lines = [line for line in text.split("\n") if line.strip()]
    for at in reversed(range(len(lines))):
        if (answer := _marked(lines[at], lines[at + 1 :], free_form)) is None:
            continue
        # An answer given after more reasoning corrects an earlier one. One right beside it is a hedge.
        offers = [answer]
        for line in reversed(lines[:at]):
            offered = _LABEL.match(line) or _BOXED.fullmatch(line.strip("$ "))
            if not offered or not (other := _marked(line, [], free_form)):
                break
            offers.insert(0, other)
        offers += [line for line in lines[at + 1 : at + 2] if _OTHERWISE.match(line) and line not in answer]
        return " or ".join(dict.fromkeys(offers))[:_MAX_ANSWER]
    return (text if free_form else _unmarked(lines))[-_MAX_ANSWER:]


def shortened(text: str, answer: str) -> str:
    """`text`, or if it is long, the start of its reasoning and the same answer."""
    if len(text) <= _MAX_ACTION:
        return text
    gap = "\n" if "\n" in answer else " "
    return f"{text[:_KEPT_REASONING]}\n[...]\nAnswer:{gap}{answer}"


def _marked(line: str, below: list[str], free_form: bool) -> str | None:
    if labels := list(_LABEL.finditer(line)) or list(_HEADING.finditer(line)):
        rest = line[labels[0].end() :]
        if labels[0].group().count("**") % 2:
            rest = rest.replace("**", "", 1)
    elif phrase := _PHRASE.search(line):
        rest = _first_clause(line[phrase.end() :])
    elif boxes := _BOXED.findall(line):
        return _plain(line) if _OR.search(line) else " or ".join(dict.fromkeys(map(_plain, boxes)))
    else:
        return None
    if answer := _plain(rest):
        return answer
    block = "\n".join(below)
    if free_form:
        return block
    return _plain(_unmarked(below) if len(below) > 1 and len(below[0].split()) <= 3 else "".join(below[:1]))


def _first_clause(text: str) -> str:
    # An initial, as in "J. Smith", or a short title, as in "St. Louis", ends no sentence.
    first, *rest = re.split(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])\.\s|,? (?:because|since)\b", text, maxsplit=1)
    return (text if rest and _OTHERWISE.match(rest[0]) else first).strip().removesuffix(".")


def _unmarked(lines: list[str]) -> str:
    if not lines:
        return ""
    last = lines[-1]
    if _OTHERWISE.match(last) or all(len(line.split()) <= 3 for line in lines[-2:]):
        return _plain(" ".join(lines[-3:]))
    bold: list[str] = _BOLD.findall(last)
    return _plain(bold[0] if len(bold) == 1 and not _OR.search(last) else last)


def _plain(text: str) -> str:
    """Without Markdown and LaTeX decoration."""
    text = _BOLD.sub(r"\1", _BOXED.sub(r"\1", text))
    text = re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\([$%])", r"\1", text.replace("{,}", ",")).strip()
    if text.count("**") == 1:
        text = text.removeprefix("**").removesuffix("**").strip()
    while wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[2] or wrapped[4]).strip()
    return text

"""The built-in judges. Each takes the question, the reference and the answer, as a user's own does."""

import re
import string
import unicodedata
from collections.abc import Awaitable, Callable
from fractions import Fraction

Judge = Callable[[str, str, str], bool | float | Awaitable[bool | float]]

_DIGITS = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3}(?!\d))?"
_NUMBER = re.compile(
    rf"(?<![\w.])(?P<sign>[-+]?)[$€£]?(?P<digits>{_DIGITS})(?: ?/ ?(?P<under>[1-9]\d*))?"
    r"(?: (?P<scale>thousand|million|billion)\b)?"
)
_SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
).split()
_HEDGE = re.compile(
    r"\b(or|not|maybe|perhaps|possibly|(more|less|fewer|greater) than(?= \W?\d)|at (least|most))\b|[<>≤≥≠±]|=.*[,;] .*="
)
_OPTION = re.compile(r"^[ \t]*\(?([A-Za-z])[).:][ \t]+(.+)$", re.MULTILINE)
_CHOICE = re.compile(
    r"(?:(?:option|choice) )?(?:\(([a-z])\)|\[([a-z])\]|([a-z])(?:[).:](?= |$)|$))[ :-]*(.*)"
)
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}


def exact(question: str, reference: str, answer: str) -> bool:
    """The same but for case, spacing, closing punctuation, and the way a choice is labelled."""
    want, got = _normal(reference), _normal(answer)
    if want == got:
        return True
    if want in _OPPOSITES and re.match(rf"{want}\s*[,.:;–—]", answer.lower()):
        return not re.search(rf"\b({_OPPOSITES[want]}|or|maybe|perhaps)\b", got)
    if not (label := re.fullmatch(r"\(?([a-z])\)?", want)):
        return False
    options = {letter.lower(): _normal(text) for letter, text in _OPTION.findall(question)}
    if not (choice := _CHOICE.fullmatch(got)):
        return [letter for letter, text in options.items() if text == got] == [label[1]]
    letter, rest = choice[1] or choice[2] or choice[3], choice[4]
    if letter != label[1]:
        return False
    if rest and letter in options:
        return rest == options[letter]
    return not re.search(r"\b(or|and|maybe)\b|\b[a-z]\)|^\W*[a-z]$", rest)


def numeric(question: str, reference: str, answer: str) -> bool:
    """The answer holds one number, and it is the reference: exactly if that is whole, else to 6 digits."""
    want, text = number(reference), _arithmetic(answer)
    if want is None or _HEDGE.search(text):
        return False
    text = text.rpartition("=")[2].strip()
    found = {_value(match) for match in _NUMBER.finditer(text)}
    if not found and (words := text.rstrip(".!").split()) and words[0] in _WORDS:
        found = {Fraction(_WORDS.index(word)) for word in words if word in _WORDS}
        if {"hundred", *_SCALES} & set(words):
            return False
    tolerance = 0 if want.denominator == 1 else abs(want) / 10**6
    return len(found) == 1 and abs(found.pop() - want) <= tolerance


def gaia(question: str, reference: str, answer: str) -> bool:
    """GAIA's rule. The reference decides whether a number, a list or a string is compared."""
    if _float(reference) is not None:
        return _gaia_item(reference, answer)
    if re.search("[,;]", reference):
        want, got = re.split("[,;]", reference), re.split("[,;]", answer)
        return len(want) == len(got) and all(map(_gaia_item, want, got))
    unpunctuated = str.maketrans("", "", string.punctuation)
    return _squeezed(reference).translate(unpunctuated) == _squeezed(answer).translate(unpunctuated)


def number(text: str) -> Fraction | None:
    """The number that all of `text` is, if it is one."""
    match = _NUMBER.fullmatch(_arithmetic(text).removesuffix("%").strip())
    return _value(match) if match else None


def _arithmetic(text: str) -> str:
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text[:1000].strip().lower())
    text = re.sub(r"(?<=\d)(?:\\[,!]|[\u00a0\u202f\u2009])(?=\d{3}\b)", ",", text)
    return re.sub("[−–]", "-", text)


def _value(match: re.Match[str]) -> Fraction:
    value = Fraction(match["sign"] + match["digits"].replace(",", ""))
    return value / int(match["under"] or 1) * _SCALES[match["scale"]]


def _normal(text: str) -> str:
    text = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    text = " ".join(text.replace(", ", " ").split())
    return text.rstrip(".,;:!?。 ").strip("\"'“”").rstrip(".!") or text


def _gaia_item(reference: str, answer: str) -> bool:
    if (want := _float(reference)) is not None:
        return _float(re.sub("[$%,]", "", answer)) == want
    return _squeezed(reference) == _squeezed(answer)


def _squeezed(text: str) -> str:
    return "".join(text.split()).lower()


def _float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None

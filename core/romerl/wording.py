"""Likeness by shared words. Embeddings favour a task's subject; its rarer words often tell what it asks for."""

import math
import re
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"[^\W\d]+|\d+")


def _words(text: str) -> set[str]:
    return {"#" if word.isdigit() else word for word in _WORD.findall(text.casefold())}


def overlaps(query: str, texts: Sequence[str]) -> list[float]:
    """The cosine of each text with the query, over these texts' words, each weighted by its rarity among them."""
    documents = list(map(_words, texts))
    frequency = Counter(word for document in documents for word in document)
    weight = {word: math.log(1 + len(texts) / count) ** 2 for word, count in frequency.items()}

    def mass(words: set[str]) -> float:
        return math.fsum(weight[word] for word in words)  # exact, so the order of a set is no matter

    asked = _words(query) & weight.keys()
    return [mass(asked & each) / (math.sqrt(mass(asked) * mass(each)) or 1) for each in documents]

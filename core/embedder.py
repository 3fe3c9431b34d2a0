"""What the runtime needs from an embedding model."""

from collections.abc import Sequence
from typing import Protocol

from ..events.calls import Usage

TEXTS_PER_CALL = 32
"""The most that one `embed` is given."""


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def related(self) -> float:
        """The cosine below which two tasks have nothing to teach each other."""
        ...

    @property
    def same(self) -> float:
        """The cosine from which two wordings count as one task."""
        ...

    @property
    def remote(self) -> bool:
        """Whether `embed` is a request to a server, which counts against a run's caps."""
        ...

    async def embed(self, texts: Sequence[str], key: str) -> tuple[Sequence[Sequence[float]], Usage]:
        """One finite vector for each text, in order, from exactly one attempt. Or raise `AttemptFailed`."""
        ...

    def cost_ceiling(self, texts: Sequence[str]) -> float | None:
        """As for a `Model`."""
        ...

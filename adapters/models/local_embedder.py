"""The embedder that runs in this process, kept off the event loop."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from anyio import CapacityLimiter, from_thread, lowlevel, to_thread

from ...events.calls import Usage
from .hub import Progress

if TYPE_CHECKING:
    from .minilm import MiniLM

# Larger batches are no faster, and this keeps each to tens of milliseconds.
_BATCH_CHARACTERS = 1024
_SHORTEST = 32


class LocalEmbedder:
    name = "local"
    remote = False

    def __init__(self, model: "MiniLM", related: float, same: float) -> None:
        self.related = related
        self.same = same
        self._model = model
        self._turn = CapacityLimiter(1)

    def cost_ceiling(self, texts: Sequence[str]) -> float | None:
        return 0.0

    async def embed(self, texts: Sequence[str], key: str) -> tuple[Sequence[Sequence[float]], Usage]:
        vectors: list[Sequence[float]] = [()] * len(texts)
        total = 0
        # Between batches, another caller gets a turn and a cancellation takes effect.
        for batch in _batches(texts):
            chosen = [texts[index] for index in batch]
            encoded, tokens = await to_thread.run_sync(self._model.encode, chosen, limiter=self._turn)
            total += tokens
            for index, vector in zip(batch, encoded, strict=True):
                vectors[index] = vector
        return vectors, Usage(total, 0, 0.0)


def _batches(texts: Sequence[str]) -> Iterator[list[int]]:
    """Positions of texts, with like lengths together, since each is padded to the longest."""
    batch: list[int] = []
    for index in sorted(range(len(texts)), key=lambda index: len(texts[index])):
        if batch and (len(batch) + 1) * max(len(texts[index]), _SHORTEST) > _BATCH_CHARACTERS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


async def load_minilm(on_download: Progress | None) -> "MiniLM":
    # Some downloads report from threads of their own, which know of no event loop.
    token = lowlevel.current_token()

    def progress(label: str, done: int, total: int) -> None:
        if on_download:
            from_thread.run_sync(on_download, label, done, total, token=token)

    def load() -> "MiniLM":
        from .minilm import MiniLM

        return MiniLM(progress)

    try:
        return await to_thread.run_sync(load, abandon_on_cancel=True, limiter=CapacityLimiter(1))
    finally:
        # A cancelled download goes on into the cache, with nobody left to tell.
        on_download = None

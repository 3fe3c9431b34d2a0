"""The one client for every server's /embeddings."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from ...core.model import AttemptFailed
from ...events.calls import Usage
from ...events.endpoints import Endpoint
from . import wire
from .connections import Received
from .providers import Route
from .served import FREE, ServedModel

# Room for the tokens that a model puts around each text.
_PER_TEXT = 8


class RemoteEmbedder(ServedModel):
    remote = True

    def __init__(self, endpoint: Endpoint, route: Route, related: float, same: float) -> None:
        # An embedding has no output, so input_price alone is a whole price.
        super().__init__(replace(endpoint, output_price=0.0), route)
        self.related = related
        self.same = same
        self._url = self._connections.url("/embeddings")
        openai = "text-embedding-3" in route.model or "text-embedding-ada" in route.model
        context = endpoint.context_tokens or (8192 if openai else 2048)
        # Without the model's tokenizer, only a token for every byte is sure to fit.
        self._max_bytes = max(1, context - _PER_TEXT)

    def cost_ceiling(self, texts: Sequence[str]) -> float | None:
        return self._tariff.most_for(sum(_PER_TEXT + len(self._fit(text).encode()) for text in texts), 0)

    async def embed(self, texts: Sequence[str], key: str) -> tuple[Sequence[Sequence[float]], Usage]:
        if not texts:
            return [], FREE
        body = {"model": self._route.model, "input": [self._fit(text) for text in texts]}
        received = await self._post(self._url, body, key)
        if received.status != 200:
            raise self._explain(received, None)
        answer = wire.decode_as(wire.Embeddings, received.content) or wire.Embeddings()
        usage = self._usage(answer.usage)
        if answer.error:
            raise self._explain(received, usage)
        vectors = _in_order(answer.data or [], len(texts))
        if vectors is None:
            message = f"{self.name} did not send one vector of finite numbers for each text, all of one size."
            raise AttemptFailed("transient", message, usage)
        return vectors, usage

    def _fit(self, text: str) -> str:
        cut = wire.well_formed(text[: self._max_bytes]).encode()[: self._max_bytes].decode(errors="ignore")
        # OpenAI refuses an empty text, and the rest of the batch with it.
        return cut if cut.strip() else "-"

    def _usage(self, tokens: wire.Tokens | None) -> Usage:
        # Some servers give only the total.
        if tokens and (read := tokens.prompt_tokens or tokens.total_tokens):
            tokens = replace(tokens, prompt_tokens=read, completion_tokens=0, total_tokens=read)
        return self._tariff.usage(tokens)

    def _explain(self, received: Received, usage: Usage | None) -> AttemptFailed:
        complaint, usage = self._complaint(received, usage)
        if complaint.too_long:
            said = self._quote(complaint.message)
            message = f"{self.name} found the texts too long ({said}); lower this model's context_tokens."
            return AttemptFailed("fatal", message, usage)
        return self._failure(received, complaint, usage)


def _in_order(data: list[wire.Embedding], count: int) -> list[list[float]] | None:
    """None unless there is exactly one sound vector for each text."""
    found = {place if item.index is None else item.index: item.embedding for place, item in enumerate(data)}
    vectors = [found.get(index) or [] for index in range(count)]
    sound = all(
        len(vector) == len(vectors[0]) > 0 and math.isfinite(math.hypot(*vector)) for vector in vectors
    )
    return vectors if sound and len(data) == count else None

"""Check and open the embedding model that a run or a memory names."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from anyio import to_thread

from ...core.embedder import Embedder
from ...core.errors import UsageError
from ...events.endpoints import Endpoint
from .hub import Progress
from .local_embedder import LocalEmbedder, load_minilm
from .providers import provider_of, route_to

if TYPE_CHECKING:
    from .remote_embedder import RemoteEmbedder

__all__ = ["check_embedder", "open_embedder", "thresholds"]


def thresholds(endpoint: Endpoint) -> tuple[float, float]:
    """The model's `related` and `same` cosines."""
    if endpoint.name == "local" or "minilm" in endpoint.name.lower():
        return 0.25, 0.85
    if "text-embedding-3" in endpoint.name:
        return 0.3, 0.85
    # Many models put all texts close together, and to merge two different tasks is the worse mistake.
    return 0.4, 0.95


def check_embedder(endpoint: Endpoint) -> None:
    """Raise `UsageError` for whatever can be found wrong without the network."""
    provider = provider_of(endpoint.name)
    choices = "Set --embed-model to local, or to a server's model, as in openai:text-embedding-3-small."
    if provider == "anthropic":
        raise UsageError(f"{endpoint.name} cannot embed, as Anthropic has no embeddings endpoint. {choices}")
    if provider != "local":
        if endpoint.input_price is None and endpoint.output_price is not None:
            raise UsageError(f"{endpoint.name} has no input_price, which is what embeddings cost. Give it.")
        route_to(endpoint)
    elif endpoint.name != "local":
        raise UsageError(f"{endpoint.name} cannot embed: only MiniLM does that in process. {choices}")
    elif endpoint.base_url is not None:
        raise UsageError(
            "The embedding model local runs in process, and takes no base URL. "
            "Name the server's model with --embed-model, or leave out the URL."
        )


@asynccontextmanager
async def open_embedder(endpoint: Endpoint, on_download: Progress | None = None) -> AsyncGenerator[Embedder]:
    """`on_download(label, done, total)` is called on the event loop with counts of bytes."""
    check_embedder(endpoint)
    if endpoint.name == "local":
        yield LocalEmbedder(await load_minilm(on_download), *thresholds(endpoint))
        return

    def connect() -> "RemoteEmbedder":
        from .remote_embedder import RemoteEmbedder

        return RemoteEmbedder(endpoint, route_to(endpoint), *thresholds(endpoint))

    # The table of prices and the certificates take too long to load on the event loop.
    async with aclosing(await to_thread.run_sync(connect)) as embedder:
        yield embedder

"""`open_memory`. It is mostly called on a host's running loop, so it imports the rest on a thread."""

from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from anyio import to_thread

if TYPE_CHECKING:
    from ._memory import Memory


@asynccontextmanager
async def open_memory(
    name: str,
    *,
    redact: Callable[[str], Any] | None = None,
    config: str | PathLike[str] | None = None,
    on_download: Callable[[str, int, int], None] | None = None,
    **settings: Any,
) -> AsyncGenerator["Memory"]:
    """Open a memory, creating it if it is new. Any number of processes may have it open at once.

    `settings` include `home`, `model` (which adds distillation), `embed_model`, `budget` and `capacity`.
    `redact` sees every text before it is embedded or stored.
    """
    await to_thread.run_sync(import_module, "._memory_opening", __package__)
    from ._memory_opening import opened_memory

    async with opened_memory(name, redact, config, on_download, settings) as memory:
        yield memory

"""A task group for code whose callers expect plain exceptions."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def plain_task_group() -> AsyncGenerator[TaskGroup]:
    """A lone exception comes out as itself, so that `except AfterplayError` catches it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except BaseExceptionGroup as group:
        lone, *others = group.exceptions
        if others:
            raise
    else:
        return
    raise lone

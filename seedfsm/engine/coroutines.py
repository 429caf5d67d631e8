"""Coroutines as facts, effects and work. The deciding runs in a thread, and they on the loop."""

import contextvars
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
lazy import asyncio

from seedfsm.errors import InputError

_LOOP: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("loop")


async def off_loop[T](function: Callable[..., T], *arguments: object) -> T:
    """Call a function that may block, and run on this loop any coroutine that it waits for.

    Each call has a thread of its own. In a shared pool, slow conversations would hold up others.
    """
    loop, variables = asyncio.get_running_loop(), contextvars.copy_context()
    variables.run(_LOOP.set, loop)
    thread = ThreadPoolExecutor(1, "seedfsm")
    try:
        return await loop.run_in_executor(thread, variables.run, function, *arguments)
    finally:
        thread.shutdown(wait=False)


def blocking[C, T](name: str, function: Callable[[C], T | Awaitable[T]]) -> Callable[[C], T]:
    """The function, made to wait for its result if that is a coroutine."""

    async def awaited(pending: Awaitable[T]) -> T:
        return await pending

    def call(context: C) -> T:
        result = function(context)
        if not isinstance(result, Awaitable):
            return result
        if (loop := _LOOP.get(None)) is None:
            if inspect.iscoroutine(result):
                result.close()
            raise InputError(f"{name!r} is a coroutine function, so use `ahandle` or `acheck`")
        return asyncio.run_coroutine_threadsafe(awaited(result), loop).result()

    return call

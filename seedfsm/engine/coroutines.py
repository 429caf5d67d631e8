"""Coroutines as facts, effects and work. The deciding runs in a thread, and they on the loop."""

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor, wait
lazy import asyncio

from seedfsm.errors import InputError

_PATIENCE = 5.0  # seconds
_LOOP: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("loop")
_CANCELLED: contextvars.ContextVar[threading.Event] = contextvars.ContextVar("cancelled")


async def off_loop[T](function: Callable[..., T], *arguments: object) -> T:
    """Call a function that may block, and run on this loop any coroutine that it waits for.

    Each call has a thread of its own. In a shared pool, slow conversations would hold up others.
    """
    loop, variables = asyncio.get_running_loop(), contextvars.copy_context()
    variables.run(_LOOP.set, loop)
    variables.run(_CANCELLED.set, cancelled := threading.Event())
    thread = ThreadPoolExecutor(1, "seedfsm")
    try:
        return await loop.run_in_executor(thread, variables.run, function, *arguments)
    except asyncio.CancelledError:
        cancelled.set()
        raise
    finally:
        thread.shutdown(wait=False)


def is_cancelled() -> bool:
    """Whether the task that this thread works for has stopped waiting for it."""
    cancelled = _CANCELLED.get(None)
    return cancelled is not None and cancelled.is_set()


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
        future = asyncio.run_coroutine_threadsafe(awaited(result), loop)
        while not wait([future], _PATIENCE).done:
            if _is_blocked(loop):
                future.cancel()
                raise InputError(
                    f"{name!r} cannot go on, because its event loop is blocked. On the loop, use"
                    " `ahandle` and `aresolve` in place of `handle` and `resolve`"
                )
        return future.result()

    return call


def _is_blocked(loop: asyncio.AbstractEventLoop) -> bool:
    """A loop that waits for this conversation's store, as we wait for the loop, never goes on."""
    ran = threading.Event()
    loop.call_soon_threadsafe(ran.set)
    return not ran.wait(_PATIENCE)

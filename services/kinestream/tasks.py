"""Structured concurrency for asyncio: background work that ends with its caller, and never fails unnoticed."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from threading import Event, Semaphore, Thread
from typing import Any, TypeVar

Element = TypeVar("Element")


@asynccontextmanager
async def running(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Runs the jobs for as long as the block lasts. If a job fails, the block is interrupted with that job's error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def in_background(items: Iterable[Element], ahead: int = 64) -> AsyncGenerator[list[Element], None]:
    """Reads a blocking iterable in a thread, and yields lists of the items that have arrived so far.

    The thread reads at most `ahead` items ahead. It is a daemon, since a pipe or a camera may keep it waiting after we
    have stopped.
    """
    loop, slots, stopped = asyncio.get_running_loop(), Semaphore(ahead), Event()
    arrived = asyncio.Queue[Element | BaseException]()

    def read() -> None:
        ending: BaseException = StopAsyncIteration()
        try:
            for item in items:
                slots.acquire()
                if stopped.is_set():
                    return
                loop.call_soon_threadsafe(arrived.put_nowait, item)
        except Exception as error:
            ending = error
        with suppress(RuntimeError):  # The event loop may have closed by now.
            loop.call_soon_threadsafe(arrived.put_nowait, ending)

    Thread(target=read, daemon=True).start()
    try:
        while True:
            taken = [await arrived.get(), *(arrived.get_nowait() for _ in range(arrived.qsize()))]
            if batch := [item for item in taken if not isinstance(item, BaseException)]:
                slots.release(len(batch))
                yield batch
            if isinstance(taken[-1], StopAsyncIteration):
                return
            if isinstance(taken[-1], BaseException):
                raise taken[-1]
    finally:
        stopped.set()
        slots.release()


async def forever() -> None:
    """Waits until it is cancelled."""
    await asyncio.Event().wait()


async def until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Runs the jobs until one returns or fails, and cancels the rest."""
    ended = asyncio.Event()

    async def watched(job: Coroutine[Any, Any, object]) -> None:
        await job
        ended.set()

    async with running(*map(watched, jobs)):
        await ended.wait()

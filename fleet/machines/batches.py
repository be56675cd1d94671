"""Work that is cheaper by the dozen, for the moments when every machine asks at once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

# A batch may hold the writers' turn, which must stay short.
MAX_BATCH = 32

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class Batches(Generic[ItemT, ResultT]):
    """One thread takes whatever has queued up, so an item that comes alone waits for nothing.

    `work` returns a result for each item, or the exception that its caller is to get. If it raises,
    it must have changed nothing: its items are then tried singly, and only the bad one fails.
    """

    def __init__(
        self, name: str, work: Callable[[Sequence[ItemT]], Sequence[ResultT | Exception]]
    ) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1, name)
        self._waiting: deque[tuple[ItemT, asyncio.Future[ResultT]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    async def ask(self, item: ItemT) -> ResultT:
        answer: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(self.backlog, MAX_BATCH))]
            wanted = [(item, answer) for item, answer in batch if not answer.cancelled()]
            items = [item for item, _ in wanted]
            results = await loop.run_in_executor(self._thread, self._attempt, items)
            for (_, answer), result in zip(wanted, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)

    def _attempt(self, items: Sequence[ItemT]) -> Sequence[ResultT | Exception]:
        try:
            return self._work(items)
        except Exception as error:
            if len(items) == 1:
                # A future cannot carry a StopIteration.
                return [RuntimeError(error) if isinstance(error, StopIteration) else error]
        return [self._attempt([item])[0] for item in items]

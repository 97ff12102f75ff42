"""The fold: compute something for each block on a pool of threads, and merge the results in order."""

import threading
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Generic, TypeVar

import numpy as np

from separatrix.blocks.threads import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# Small enough that a second product over a block reads the cache, and not memory.
BLOCK_BYTES = 4 << 20
# Large enough that a GPU's work on a block outlasts the calls that start it.
DEVICE_BLOCK_BYTES = 1 << 30


def block_bytes(on_device: bool) -> int:
    return DEVICE_BLOCK_BYTES if on_device else BLOCK_BYTES


def spans(count: int, width: int, least: int = 1, on_device: bool = False) -> list[slice]:
    """Cut `count` rows of `width` doubles into equal blocks of about `block_bytes`, or of `least` rows."""
    size = max(block_bytes(on_device) // (8 * max(width, 1)), least, 1)
    if count <= size:
        return [slice(0, count)]
    pieces = -(-count // size)
    pieces += pieces % 2 if pieces > 8 else 0  # so that no thread ends alone. A few are quicker left as they are
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def fold(
    items: Sequence[Item],
    compute: Callable[[Item], Result],
    merge: Callable[[Result, Result], Result],
    on_device: bool = False,
) -> Result:
    """merge(merge(compute(items[0]), compute(items[1])), ...), in that order whatever the thread count.

    `merge` may overwrite its first argument. Overflow and NaN raise no warning: they show in the sums,
    where the caller looks for them. Work on a device stays on the caller's thread, and so on its stream.
    """
    if len(items) == 1 or on_device:
        with np.errstate(all="ignore"):
            return reduce(merge, map(compute, items))
    with threads as allowed:
        run = _Run(items, compute, merge, ahead=2 * allowed)
        helpers = [threads.pool().submit(run.work) for _ in range(min(allowed, len(items)) - 1)]
        try:
            run.work()
        finally:
            run.stop()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        return run.result()


def each(items: Sequence[Item], act: Callable[[Item], None], on_device: bool = False) -> None:
    """Do something for each item, on the pool."""
    fold(items, act, lambda first, _: first, on_device)


class _Run(Generic[Item, Result]):
    """One fold under way. Each thread takes the next item, and merges the results that are next in line.

    No thread runs more than `ahead` items past the merging, which bounds the results held in memory.
    """

    def __init__(
        self,
        items: Sequence[Item],
        compute: Callable[[Item], Result],
        merge: Callable[[Result, Result], Result],
        ahead: int,
    ) -> None:
        self._items, self._compute, self._merge, self._ahead = items, compute, merge, ahead
        self._turn = threading.Condition()
        self._taken = self._merged = 0
        self._stopped = False
        self._waiting: dict[int, Result] = {}
        self._errors: dict[int, Exception] = {}
        self._total: Result

    def work(self) -> None:
        with np.errstate(all="ignore"):
            while (index := self._take()) is not None:
                try:
                    self._deliver(index, self._compute(self._items[index]))
                except Exception as error:
                    self._errors[index] = error
                    self.stop()

    def stop(self) -> None:
        with self._turn:
            self._stopped = True
            self._turn.notify_all()

    def result(self) -> Result:
        if self._errors:
            raise self._errors[min(self._errors)]  # the earliest rows' error, as one thread would give
        return self._total

    def _take(self) -> int | None:
        with self._turn:
            while not self._stopped and self._taken < len(self._items):
                if self._taken - self._merged < self._ahead:
                    self._taken += 1
                    return self._taken - 1
                self._turn.wait()
            return None

    def _deliver(self, index: int, result: Result) -> None:
        """Merging happens outside the lock: only the thread that holds the next result can be in it."""
        with self._turn:
            if index != self._merged:
                self._waiting[index] = result
                return
        while True:
            self._total = result if index == 0 else self._merge(self._total, result)
            with self._turn:
                index = self._merged = index + 1
                self._turn.notify_all()
                if index not in self._waiting:
                    return
                result = self._waiting.pop(index)

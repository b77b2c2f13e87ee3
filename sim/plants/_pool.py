"""For plants that live in a foreign object, which is dear to make and cannot be copied."""

import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")


class Pool(Generic[Item]):
    """Its items are closed when it is collected, or as Python exits."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self._idle: list[Item] = []
        self._all: list[Item] = []
        weakref.finalize(self, _close, self._all)

    def lease(self) -> "Lease[Item]":
        return Lease(self)

    def take_for(self, lease: "Lease[Item]") -> Item:
        try:
            item = self._idle.pop()
        except IndexError:
            self._all.append(item := self._make())
        weakref.finalize(lease, self._idle.append, item)
        return item


class Lease(Generic[Item]):
    """The sole use of one item, from its first use for as long as the lease is kept."""

    def __init__(self, pool: Pool[Item]) -> None:
        self._pool = pool

    @cached_property
    def item(self) -> Item:
        return self._pool.take_for(self)


def _close(items: list[Any]) -> None:
    for item in items:
        item.close()

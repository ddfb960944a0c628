"""A thread-safe pool of scratch objects that are reused across calls."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")


class ObjectPool(Generic[Item]):
    """A pool in which a thread has exclusive use of an item from `acquire` until `release`."""

    def __init__(self) -> None:
        self._idle_items: list[Item] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as an empty pool, because items contain memory addresses and the user's rows."""
        return ObjectPool, ()

    def acquire(self, factory: Callable[..., Item], *arguments: Any) -> Item:
        """Return an idle item, or `factory(*arguments)` if there is none."""
        try:
            return self._idle_items.pop()
        except IndexError:
            return factory(*arguments)

    def release(self, item: Item) -> None:
        self._idle_items.append(item)

"""A client's memory of what it read lately."""

from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")

_MOST_ENTRIES = 64


class Recent(Generic[V]):
    """Keeps the values that were put last, up to a total size, and always the newest one.

    Threads share it without a lock, which could not survive a fork. A race only forgets a value.
    """

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: dict[Hashable, tuple[V, int]] = {}

    def get(self, key: Hashable) -> V | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: Hashable, value: V, size: int) -> None:
        kept, room = [(key, (value, size))], self._room - size
        for other, entry in reversed(self._entries.items()):
            if other != key:
                room -= entry[1]
                if room < 0 or len(kept) == _MOST_ENTRIES:
                    break
                kept.append((other, entry))
        self._entries = dict(reversed(kept))

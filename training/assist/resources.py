"""What the assistant's tools share: the cores, a bounded memory, and a way to load networks."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

from coverslip.errors import InstallationFault

KEEP_SECONDS = 900  # so that nothing of an erased slide stays in memory for longer
RETRY_SECONDS = 300  # without a network, each attempt to fetch weights keeps everybody waiting

Value = TypeVar("Value")

encoder_turn = threading.Lock()
"""Held while an encoder runs. Two at once would be no faster, and would need twice the memory."""

_memories: list["Memory[Any]"] = []


class Memory(Generic[Value]):
    """Keeps results up to a size in bytes, and for a limited time. Safe between threads."""

    def __init__(self, megabytes: int, size_of: Callable[[Value], int]) -> None:
        self._values: TTLCache[Hashable, Value, float] = TTLCache(megabytes * 2**20, KEEP_SECONDS, getsizeof=size_of)
        self._lock = threading.Lock()
        _memories.append(self)

    def get(self, key: Hashable) -> Value | None:
        """Using a value starts its time again."""
        with self._lock:
            value = self._values.get(key)
            if value is not None:
                self._values[key] = value
            return value

    def put(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            self._values[key] = value
        return value

    def encoded(self, key: Hashable, encode: Callable[[], Value], *, keep: bool = True) -> Value:
        """The value, made in the `encoder_turn` if it is not there. Whoever waits for the same one gets that one."""
        value = self.get(key)
        if value is not None:
            return value
        with encoder_turn:
            value = self.get(key)
            if value is None:
                value = encode()
            return self.put(key, value) if keep else value

    def stored_keys(self) -> list[Any]:
        with self._lock:
            return list(self._values)

    def clear(self) -> None:
        with self._lock:
            self._values.clear()

    def expire(self) -> None:
        with self._lock:
            self._values.expire()


def forget_unused() -> None:
    for memory in _memories:
        memory.expire()


class Loader(Generic[Value]):
    """Loads a network at its first use, and remembers for a while why it could not."""

    def __init__(self, load: Callable[[], Value]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._network: Value | None = None
        self._fault = ""
        self._retry_at = 0.0

    def load(self) -> Value:
        with self._lock:
            if self._network is None and time.monotonic() >= self._retry_at:
                try:
                    self._network = self._load()
                except InstallationFault as fault:
                    self._fault = str(fault)
                    self._retry_at = time.monotonic() + RETRY_SECONDS
            if self._network is None:
                raise InstallationFault(self._fault)
            return self._network

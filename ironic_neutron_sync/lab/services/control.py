"""Orders from the driving process to the services.

They are files, so they survive a restart and need no running receiver.
"""

import json
import pathlib
import threading
from typing import Any

#: Seconds between looks at an order that something is blocked on.
TICK = 0.01


class Orders:
    """A list of JSON values with one writing process."""

    def __init__(self, root: pathlib.Path, name: str) -> None:
        self._path = root / f'{name}.json'
        self._lock = threading.Lock()

    def read(self) -> list[Any]:
        try:
            return list(json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            return []

    def add(self, order: object) -> None:
        with self._lock:
            self._write([*self.read(), order])

    def remove(self, order: object) -> None:
        with self._lock:
            self._write([each for each in self.read() if each != order])

    def clear(self) -> None:
        with self._lock:
            self._write([])

    def _write(self, orders: list[Any]) -> None:
        draft = self._path.with_suffix('.new')
        draft.write_text(json.dumps(orders))
        draft.replace(self._path)

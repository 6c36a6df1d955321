"""Where the services keep their data."""

from collections.abc import Iterator
import contextlib
import pathlib
import sqlite3
from typing import Protocol

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting


class LabDatabase(Protocol):
    def create(self, name: str, *, shared: bool = False) -> settings.Options:
        """Make an empty database and return the options that select it.

        :param shared: several conductors are going to use it.
        """

    def no_writer(self, name: str) -> contextlib.AbstractContextManager[None]:
        """In this block no service holds a lock on the whole database."""


class Sqlite:
    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        self._paths: dict[str, pathlib.Path] = {}

    def create(self, name: str, *, shared: bool = False) -> settings.Options:
        # Given "sqlite" anywhere in the URL, Ironic takes itself to be alone:
        # it sends no heartbeat and never rebuilds its hash ring. So the lab
        # registers the same dialect under another name.
        scheme, suffix = ('lab+file', 'db') if shared else ('sqlite', 'sqlite')
        self._paths[name] = path = self._directory / f'{name}.{suffix}'
        url = f'{scheme}:///{path}?timeout=60&plugin=lab'
        if shared and 'sqlite' in url.lower():
            raise waiting.LabError(
                f'A cluster cannot run in {self._directory}, because Ironic '
                'would see "sqlite" in that name.'
            )
        with self._connect(name) as connection:
            connection.execute('PRAGMA journal_mode=WAL')
        return {'database': {'connection': url, 'sqlite_synchronous': False}}

    @contextlib.contextmanager
    def no_writer(self, name: str) -> Iterator[None]:
        with self._connect(name) as connection:
            connection.execute('BEGIN IMMEDIATE')
            yield

    def _connect(self, name: str) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(self._paths[name], 60))

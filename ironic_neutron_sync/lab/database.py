"""Where the services keep their data."""

import contextlib
import pathlib
import sqlite3

from ironic_neutron_sync.lab import settings


class Sqlite:
    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory

    def create(self, name: str) -> settings.Options:
        """Make an empty database and return the options that select it."""
        path = self._directory / f'{name}.sqlite'
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute('PRAGMA journal_mode=WAL')
        return {
            'database': {
                'connection': f'sqlite:///{path}?timeout=60&plugin=lab',
                'sqlite_synchronous': False,
            }
        }

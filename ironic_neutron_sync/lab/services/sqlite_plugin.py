"""An SQLAlchemy plugin that lets SQLite cope with many concurrent deploys.

It is copied into the lab's directory, so it imports nothing of ours.
"""

import sqlite3
from typing import Any

import sqlalchemy


class Plugin(sqlalchemy.engine.CreateEnginePlugin):
    def __init__(
        self, url: sqlalchemy.engine.URL, kwargs: dict[str, Any]
    ) -> None:
        super().__init__(url, kwargs)
        # Keep connections. oslo.db opens one for each transaction, and each
        # new one parses the schema.
        kwargs.update(
            poolclass=sqlalchemy.pool.QueuePool, pool_size=16, max_overflow=-1
        )

    def update_url(self, url: sqlalchemy.engine.URL) -> sqlalchemy.engine.URL:
        # oslo.db sets SQLite up only under its own name.
        return url.set(drivername='sqlite')

    def engine_created(self, engine: sqlalchemy.engine.Engine) -> None:
        sqlalchemy.event.listen(
            engine, 'before_cursor_execute', _begin_at_first_write, retval=True
        )


def _begin_at_first_write(
    connection: object,
    cursor: sqlite3.Cursor,
    statement: str,
    values: object,
    *_: object,
) -> tuple[str, object]:
    # Put BEGIN off until the first write. SQLite does not let a transaction
    # that has read wait for the write lock, whatever the busy timeout.
    if statement != 'BEGIN':
        return statement, values
    cursor.connection.isolation_level = 'IMMEDIATE'
    return 'SELECT 1', values

"""One of OVN's databases, read only through the member that leads it."""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
from typing import Any

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.ovn import connection

Row = dict[str, Any]
Operation = dict[str, Any]


class DatabaseUnavailable(Exception):
    """The text is a clause that names the database and the cause."""


def select(table: str, *columns: str, **equal: object) -> Operation:
    return {
        'op': 'select',
        'table': table,
        'where': [[column, '==', value] for column, value in equal.items()],
        'columns': columns,
    }


class Database:
    """For one thread. Nothing is opened until the first session."""

    def __init__(
        self, side: str, members: Sequence[str], tls: connection.Tls
    ) -> None:
        self.title = f"OVN's {side} database"
        #: Counts the connections. Each is dropped once its server stops
        #: leading, so reads with the same epoch came from one leader.
        self.epoch = 0
        self._schema = f'OVN_{side.title()}'
        self._members = list(members)
        self._tls = tls
        self._connection: connection.Connection | None = None

    @property
    def member(self) -> str:
        """The one in use, or the next to be tried."""
        return self._members[0]

    @contextlib.contextmanager
    def session(self, verb: str = 'read') -> Iterator[None]:
        """Around transactions, whose results count only if the block ends."""
        if self._connection is None:
            self._find_leader(verb)
        try:
            yield
            self._confirm_leader()
        except OSError as exc:
            raise self._unavailable(verb, [self._give_up(exc)]) from None

    def transact(self, operations: Sequence[Operation]) -> list[list[Row]]:
        """The rows that each operation selected."""
        return self._transact(self._schema, operations) if operations else []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _find_leader(self, verb: str) -> None:
        causes = []
        for _ in range(len(self._members)):
            try:
                self._connection = connection.Connection(
                    self.member, self._tls
                )
                self._confirm_leader()
            except OSError as exc:
                causes.append(self._give_up(exc))
            else:
                self.epoch += 1
                return
        raise self._unavailable(verb, causes)

    def _confirm_leader(self) -> None:
        """A follower or a relay can be behind by any amount."""
        columns = 'model', 'connected', 'leader'
        (rows,) = self._transact(
            '_Server', [select('Database', *columns, name=self._schema)]
        )
        if not rows:
            raise connection.RequestRefused(
                f'it does not serve {self._schema}'
            )
        if rows[0]['model'] == 'relay':
            raise connection.RequestRefused('it is a relay, not a member')
        if not rows[0]['connected']:
            raise connection.RequestRefused('it is cut off from its cluster')
        if not rows[0]['leader']:
            raise connection.RequestRefused('it is not the leader')

    def _transact(
        self, schema: str, operations: Sequence[Operation]
    ) -> list[list[Row]]:
        assert self._connection
        results = self._connection.call('transact', [schema, *operations])
        for result in results:
            if result and 'error' in result:
                raise connection.RequestRefused(connection.describe(result))
        return [result.get('rows', []) for result in results]

    def _give_up(self, error: OSError) -> str:
        """Put the member last, and say what was wrong with it."""
        self.close()
        member = self._members.pop(0)
        self._members.append(member)
        return f'{member}: {explain.plain(connection.reason(error), 300)}'

    def _unavailable(
        self, verb: str, causes: list[str]
    ) -> DatabaseUnavailable:
        listed = '; '.join(sorted(causes))
        return DatabaseUnavailable(
            f'{self.title} could not be {verb} ({listed})'
        )


def northbound(settings: conf.Ovn) -> Database:
    """Like southbound(), it raises BadSetting."""
    tls = connection.Tls(
        settings.nb_private_key, settings.nb_certificate, settings.nb_ca_cert
    )
    members = _members('nb', settings.nb_connection, tls)
    return Database('northbound', members, tls)


def southbound(settings: conf.Ovn) -> Database:
    tls = connection.Tls(
        settings.sb_private_key, settings.sb_certificate, settings.sb_ca_cert
    )
    members = _members('sb', settings.sb_connection, tls)
    return Database('southbound', members, tls)


def _members(side: str, listed: str, tls: connection.Tls) -> list[str]:
    prefix = f'[{conf.GROUP}]ovn_{side}'
    members = [each.strip() for each in listed.split(',') if each.strip()]
    for member in members or [listed]:
        try:
            kind, _ = connection.parse(member)
        except ValueError:
            raise conf.BadSetting(
                f'{prefix}_connection has "{explain.plain(member)}", which is '
                'not tcp:HOST:PORT, ssl:HOST:PORT or unix:FILE'
            ) from None
        for name, path in dataclasses.asdict(tls).items():
            if kind == 'ssl' and not path:
                raise conf.BadSetting(
                    f'{prefix}_{name} is not set, and an ssl: connection '
                    'needs it'
                )
    return members

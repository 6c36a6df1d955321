"""The transactions behind a View: a few, for any number of ports."""

from collections.abc import Collection, Iterable, Mapping
import datetime
from typing import Any

from ovs.db import data
from ovs.db import types

from ironic_neutron_sync import conf
from ironic_neutron_sync.ovn import database
from ironic_neutron_sync.ovn import view

_ANY_NUMBER = {'min': 0, 'max': 'unlimited'}
_UUIDS = types.Type.from_json({'key': 'uuid', **_ANY_NUMBER})
_STRINGS = types.Type.from_json({'key': 'string', **_ANY_NUMBER})
_MAP = types.Type.from_json(
    {'key': 'string', 'value': 'string', **_ANY_NUMBER}
)

_DHCP = {4: 'dhcpv4_options', 6: 'dhcpv6_options'}
_GROUP = 'ha_chassis_group'
# Where Neutron keeps the time of its last increment.
_LAST_INCREMENT = 'neutron:liveness_check_at'

Rows = dict[str, database.Row]


class Reader:
    """For one thread. Each method raises database.DatabaseUnavailable."""

    def __init__(self, settings: conf.Ovn) -> None:
        self.north = database.northbound(settings)
        self.south = database.southbound(settings)
        self._bindings = _Lookup(
            self.south, 'Port_Binding', 'logical_port', 'chassis'
        )
        self._ports = _Lookup(
            self.north,
            *('Logical_Switch_Port', 'name', 'type', 'addresses', _GROUP),
            *_DHCP.values(),
        )

    def read(self, port_ids: Collection[str]) -> view.View:
        with self.south.session():
            bindings = self._read_bindings(port_ids)
        with self.north.session():
            ports = self._read_ports(port_ids)
            counters = self._read_counters()
        return view.View(bindings, ports, counters)

    def try_reading(self, source: database.Database) -> None:
        """Read one of the two databases, for no port."""
        with source.session():
            if source is self.north:
                self._read_counters()

    def one_behind(self, nb_cfg: int) -> list[view.Answer]:
        """The chassis that have answered all but the last increment."""
        columns = 'name', 'chassis', 'nb_cfg', 'nb_cfg_timestamp'
        select = database.select(
            'Chassis_Private', *columns, nb_cfg=nb_cfg - 1
        )
        with self.south.session():
            (rows,) = self.south.transact([select])
        return [
            view.Answer(r['name'], r['nb_cfg'], r['nb_cfg_timestamp'] / 1000)
            for r in rows
            # A deleted chassis can leave this row behind.
            if _link(r, 'chassis')
        ]

    def increment(self, seen: int) -> None:
        """Add one to nb_cfg, unless somebody has since it was seen.

        Also record the time, as Neutron does. Otherwise the next listing of
        agents would increment again at once, before a slow chassis answers.
        """
        now = str(datetime.datetime.now(datetime.timezone.utc))
        mutation = {
            'op': 'mutate',
            'table': 'NB_Global',
            'where': [['nb_cfg', '==', seen]],
            'mutations': [
                ['nb_cfg', '+=', 1],
                ['external_ids', 'delete', ['set', [_LAST_INCREMENT]]],
                ['external_ids', 'insert', ['map', [[_LAST_INCREMENT, now]]]],
            ],
        }
        with self.north.session('written'):
            self.north.transact([mutation])

    def close(self) -> None:
        self.north.close()
        self.south.close()

    def _read_counters(self) -> view.Counters:
        (rows,) = self.north.transact(
            [database.select('NB_Global', 'nb_cfg', 'sb_cfg')]
        )
        if not rows:
            raise database.DatabaseUnavailable(
                f'{self.north.title} is empty ({self.north.member})'
            )
        return view.Counters(**rows[0], epoch=self.north.epoch)

    def _read_bindings(
        self, port_ids: Collection[str]
    ) -> dict[str, view.Chassis | None]:
        rows = self._bindings.find(port_ids)
        claims = {port: _link(row, 'chassis') for port, row in rows.items()}
        hosts = _fetch(self.south, 'Chassis', claims.values(), 'hostname')
        answers = _fetch(
            self.south,
            *('Chassis_Private', hosts, 'name', 'nb_cfg'),
            by='chassis',
        )
        chassis: dict[str | None, view.Chassis] = {
            uuid: view.Chassis(
                uuid, hosts[uuid]['hostname'] or row['name'], row['nb_cfg']
            )
            for uuid, row in answers.items()
        }
        return {port: chassis.get(uuid) for port, uuid in claims.items()}

    def _read_ports(
        self, port_ids: Collection[str]
    ) -> dict[str, view.LogicalPort]:
        rows = self._ports.find(port_ids)

        def linked(*columns: str) -> list[str | None]:
            return [_link(row, c) for row in rows.values() for c in columns]

        north = self.north
        dhcp = _fetch(
            north, 'DHCP_Options', linked(*_DHCP.values()), 'options'
        )
        groups = _fetch(
            north, 'HA_Chassis_Group', linked(_GROUP), 'ha_chassis'
        )
        # Read these only for the few ports that need them, as they are long.
        odd = [_link(r, '_uuid') for r in rows.values() if not r['type']]
        labels = _fetch(north, 'Logical_Switch_Port', odd, 'external_ids')
        return {
            name: _port(row, dhcp, groups, labels)
            for name, row in rows.items()
        }


class _Lookup:
    """Finds rows by name once, and from then on by UUID.

    An older server goes through a whole table for any other condition, and
    these tables have a row for every port in the cloud.
    """

    def __init__(
        self, source: database.Database, table: str, key: str, *columns: str
    ) -> None:
        self._source = source
        self._table = table
        self._key = key
        self._columns = '_uuid', key, *columns
        self._uuids: dict[str, Any] = {}

    def find(self, names: Collection[str]) -> Rows:
        known = [self._uuids[name] for name in names if name in self._uuids]
        rows = self._select('_uuid', known)
        rows |= self._select(self._key, [n for n in names if n not in rows])
        self._uuids = {name: row['_uuid'] for name, row in rows.items()}
        return rows

    def _select(self, column: str, values: Iterable[object]) -> Rows:
        selects = [
            database.select(self._table, *self._columns, **{column: value})
            for value in values
        ]
        results = self._source.transact(selects)
        return {row[self._key]: row for rows in results for row in rows}


def _fetch(
    source: database.Database,
    table: str,
    links: Iterable[str | None],
    *columns: str,
    by: str = '_uuid',
) -> Rows:
    """The rows that have these UUIDs in a column, if they still exist."""
    uuids = list({link for link in links if link})
    results = source.transact(
        [database.select(table, *columns, **{by: ['uuid', u]}) for u in uuids]
    )
    return {u: rows[0] for u, rows in zip(uuids, results, strict=True) if rows}


def _port(
    row: database.Row, dhcp: Rows, groups: Rows, labels: Rows
) -> view.LogicalPort:
    def follow(column: str, rows: Rows) -> database.Row:
        return rows.get(_link(row, column) or '', {})

    members = follow(_GROUP, groups).get('ha_chassis')
    return view.LogicalPort(
        type=row['type'],
        vnic_type=_map(follow('_uuid', labels), 'external_ids').get(
            'neutron:vnic_type'
        ),
        addresses=frozenset(_decode(_STRINGS, row['addresses']).as_list()),
        dhcp={
            family: _map(follow(column, dhcp), 'options')
            for family, column in _DHCP.items()
            if _link(row, column)
        },
        has_gateway=bool(members and _decode(_UUIDS, members).as_list()),
    )


def _decode(kind: types.Type, value: object) -> data.Datum:
    return data.Datum.from_json(kind, value)


def _link(row: database.Row, column: str) -> str | None:
    return next(map(str, _decode(_UUIDS, row[column]).as_list()), None)


def _map(row: database.Row, column: str) -> Mapping[str, str]:
    return dict(_decode(_MAP, row[column]).as_list()) if row else {}

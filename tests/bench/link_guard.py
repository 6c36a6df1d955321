"""What ``guard_links`` adds to one bind, as the fleet grows.

The bind is the only one of a ramdisk deploy. The other nodes are copies of its
node, written straight into Ironic's database, with two NICs each and 48 NICs
on a switch. That database is MariaDB if it is installed, and otherwise SQLite.
There are three fleets: one where each switch has an id of its own, one where
all have the same made-up id, and one where every NIC names one placeholder.

The guard is turned on and off between deploys, in one conductor. All of a
deploy's link checks are timed inside the conductor, and the guard's share is
the difference. The time from the request to the bind's arrival in Neutron
stands beside it, but varies by more than that share. Each figure is a median.
"""

from collections.abc import Callable
import json
import time
from typing import Any
import uuid

import sqlalchemy

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs
from tests.bench import figures
from tests.bench import probing
from tests.bench import runs
from tests.lab import programs

TITLE = 'The guard on links'

_PORTS_A_SWITCH = 48
_TARGET = 0.05
_MADE_UP = '02:00:00:00:00:01'


def _mac(prefix: str, number: int) -> str:
    return f'{prefix}:{number.to_bytes(3, "big").hex(":")}'


def _distinct(number: int) -> dict[str, str]:
    switch, port = divmod(number, _PORTS_A_SWITCH)
    return {
        'switch_id': _mac('02:01:00', switch),
        'switch_info': f'rack-{switch}',
        'port_id': f'Ethernet1/{port + 1}',
    }


#: The link of each NIC, by its number. Number 0 is the one that is bound.
_FLEETS: dict[str, Callable[[int], dict[str, str]]] = {
    'distinct links': _distinct,
    'one made-up id': lambda n: _distinct(n) | {'switch_id': _MADE_UP},
    'one placeholder': lambda _: {'switch_id': _MADE_UP, 'port_id': 'none'},
}


def measure(run: runs.Run) -> figures.Samples:
    mariadb = _has_mariadb()
    fleets: dict[str, list[figures.Samples]] = {name: [] for name in _FLEETS}
    with run.lab(probing.LINK_OPTIONS, mariadb=mariadb) as lab:
        for name, link in _FLEETS.items():
            nic = labs.Nic(fields={'local_link_connection': link(0)})
            node = lab.enroll([nic], deploy_interface='ramdisk')
            _bind(lab, node, 'on')  # To warm up.
            for size in run.sizes.nics:
                run.note(f'{name}, {size} NICs')
                _fill(lab, node, [link(n) for n in range(1, size)])
                binds: dict[str, list[figures.Samples]] = {'on': [], 'off': []}
                for _ in range(run.sizes.binds):
                    for state, taken in binds.items():
                        taken.append(_bind(lab, node, state))
                fleets[name].append({'nics': size, **binds})
            _fill(lab, node, [])
            nodes.call(lab.cloud, 'DELETE', f'/nodes/{node}')
    return {'database': 'MariaDB' if mariadb else 'SQLite', 'fleets': fleets}


def _has_mariadb() -> bool:
    try:
        programs.find('mariadbd', 'mariadb-server')
    except labs.LabError:
        return False
    return True


def _bind(lab: labs.Lab, node: labs.Node, guard: str) -> figures.Samples:
    vif = node.attach_vif()
    probing.ask(lab, f'links?guard_links={guard}')
    sent = time.time()
    node.deploy()
    checks = probing.ask(lab, 'links')
    (bind,) = lab.journal.records('bind', port=vif, since=sent)
    node.undeploy()
    lab.cloud.network.delete_port(vif)
    return {'to_bind': bind.time - sent, 'checks': checks}


def _fill(lab: labs.Lab, model: labs.Node, links: list[Any]) -> None:
    """Replace all other nodes with copies of one, whose NICs have these."""
    url = str(lab.ironic_conf.options['database']['connection'])
    engine = sqlalchemy.create_engine(
        url.replace('&plugin=lab', ''), poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as database:
        schema = sqlalchemy.MetaData()
        schema.reflect(database, only=['nodes', 'ports'])
        machines, ports = schema.tables['nodes'], schema.tables['ports']
        own = machines.select().where(machines.c.uuid == model.id)
        node = dict(database.execute(own).mappings().one())
        database.execute(ports.delete().where(ports.c.node_id != node['id']))
        database.execute(machines.delete().where(machines.c.id != node['id']))
        port = dict(database.execute(ports.select()).mappings().one())
        nics = [
            _copy(port, port['id'] + 1 + n)
            | {
                'node_id': node['id'] + 1 + n // 2,
                'address': _mac('02:02:00', n),
                'local_link_connection': json.dumps(link),
            }
            for n, link in enumerate(links)
        ]
        owners = sorted({nic['node_id'] for nic in nics})
        if links:
            database.execute(
                machines.insert(), [_copy(node, n) for n in owners]
            )
            database.execute(ports.insert(), nics)


def _copy(row: dict[str, Any], id_: int) -> dict[str, Any]:
    return row | {'id': id_, 'uuid': str(uuid.uuid4()), 'name': None}


def rows(samples: figures.Samples) -> list[figures.Row]:
    found = []
    for name, sizes in samples['fleets'].items():
        title = f'Guard, {name}, {samples["database"]}'
        found += [_row(title, each) for each in sizes]
        few, many = sizes[0], sizes[-1]
        limit = many['nics'] / few['nics']
        growth = figures.median(many['on'], 'checks') / figures.median(
            few['on'], 'checks'
        )
        found.append(
            figures.Row(
                measure=f'{title}: growth of all link checks',
                ours=f'{growth:.1f}x',
                target=f'{limit:g}x (linear)',
                met=growth <= limit,
            )
        )
    return found


def _row(title: str, binds: figures.Samples) -> figures.Row:
    on, off, whole_on, whole_off = (
        figures.median(binds[state], key)
        for key in ('checks', 'to_bind')
        for state in ('on', 'off')
    )
    show = figures.duration
    return figures.Row(
        measure=f'{title}: added at {binds["nics"]:,} NICs',
        ours=(
            f'{show(on - off)} (link checks {show(on)}, off {show(off)}; '
            f'to the bind {show(whole_on)}, off {show(whole_off)})'
        ),
        target=f'under {show(_TARGET)}',
        met=on - off < _TARGET,
    )

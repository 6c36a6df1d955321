"""Neutron's router and trunk plugins, with the test as their back end."""

import contextlib
import sqlite3

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings

#: Takes what the lab's switch refuses, and calls it ACTIVE at once.
HOLLOW = 'lab-hollow'

_ENTRY_POINTS = f"""\
[neutron.ml2.mechanism_drivers]
{HOLLOW} = tests.lab.in_neutron.hollow:Driver
"""


class Resources(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        self._database = lab.site.root / 'neutron.sqlite'
        info = lab.site.directory('python/hollow-0.dist-info')
        (info / 'METADATA').write_text('Name: hollow\nVersion: 0\n')
        (info / 'entry_points.txt').write_text(_ENTRY_POINTS)

    def neutron_options(self) -> settings.Options:
        return {
            'DEFAULT': {'service_plugins': 'router,trunk'},
            'ml2': {'mechanism_drivers': f'lab-recorder,lab-switch,{HOLLOW}'},
        }

    def report(self, table: str, id_: str, status: str) -> None:
        """Set a status as an agent or a driver would. No API can."""
        connection = sqlite3.connect(self._database, timeout=60)
        with contextlib.closing(connection), connection:
            changed = connection.execute(
                f'UPDATE {table} SET status = ? WHERE id = ?', (status, id_)
            )
        if not changed.rowcount:
            raise labs.LabError(f'Neutron has no {id_} in {table}.')

"""What the services really did, as lines of JSON that any of them appends.

=========== ==================================================================
kind        data
=========== ==================================================================
``node``    network_interface, at enrolment
``bind``    A request to bind a port; the same data as ``port``
``port``    change (create, update, delete, or found changed at a start),
            status, vif_type, host, mac, network (its name), links,
            admin_state_up; taken on commit
``attempt`` The simulated switch's try at a port: network, cable, flake (how
            it fails, or None), order (the flake's id)
``session`` A visit to a switch, as it begins: switch, link, action (plug,
            unplug), open (that switch's sessions, with this one), refused
            (away, busy or None), orders (the ids of its conditions)
``link``    A link was set: link, network (its name, or None for no VLAN),
            cause (plug, unplug, hand). The node is that of the Neutron port,
            which need not be the one on the link
``device``  link, action (plug, unplug), failed; an attempt of
            networking-generic-switch
``event``   event, status, answer (Ironic's HTTP status, 'dropped' or
            'unreachable'), seconds, delayed; timed when it was sent
``power``   state (on, off), device (pxe, disk, cd, bios)
``script``  fetched; a simulated machine's try at its boot script
``ipmi``    command, for a machine that was told to journal them all
``agent``   command, step
``request`` method, path, query, status, user_agent, seconds (handling),
            queued (for the database); timed when it arrived. The tests'
            Neutron adds faulted, and answered (False if it hung up)
=========== ==================================================================
"""

from collections.abc import Mapping
import dataclasses
import json
import pathlib
import threading
import time
from typing import Any


@dataclasses.dataclass(frozen=True)
class LabRecord:
    time: float
    kind: str
    node: str | None
    port: str | None
    data: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.data[key]


class Journal:
    def __init__(self, root: pathlib.Path) -> None:
        self.path = root / 'journal.jsonl'
        self.path.touch()
        self._lock = threading.Lock()
        self._offset = 0
        self._records: list[LabRecord] = []
        self._owners: dict[str, str] = {}

    def write(self, kind: str, **data: object) -> None:
        line = json.dumps({'time': time.time(), 'kind': kind} | data)
        # One unbuffered append, so that writers cannot interleave.
        with self.path.open('ab', buffering=0) as file:
            file.write(f'{line}\n'.encode())

    def records(
        self,
        *kinds: str,
        node: object = None,
        port: str | None = None,
        since: float = 0,
        **data: object,
    ) -> list[LabRecord]:
        """The matching records, oldest first. node is a node or its id."""
        with self._lock:
            self._records += self.read_new()
            found = [
                record
                for record in self._records
                if (not kinds or record.kind in kinds)
                and (node is None or record.node == str(node))
                and port in (None, record.port)
                and record.time >= since
                and all(record.data.get(k) == v for k, v in data.items())
            ]
        return sorted(found, key=lambda record: record.time)

    def read_new(self) -> list[LabRecord]:
        """Follow the file. Not to be mixed with records() on one object."""
        with self.path.open('rb') as file:
            file.seek(self._offset)
            *lines, _unfinished = file.read().split(b'\n')
        self._offset += sum(len(line) + 1 for line in lines)
        return [self._parse(json.loads(line)) for line in lines]

    def _parse(self, data: dict[str, Any]) -> LabRecord:
        node, port = data.pop('node', None), data.pop('port', None)
        # A record of an unbound port names no node, so use its last one.
        if port and node:
            self._owners[port] = node
        node = node or self._owners.get(port)
        return LabRecord(data.pop('time'), data.pop('kind'), node, port, data)

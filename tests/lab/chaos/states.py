"""What Ironic's API says of every node."""

from collections.abc import Mapping
import dataclasses
import datetime
import threading
import time
from typing import Any

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs

_FIELDS = (
    'uuid,provision_state,provision_updated_at,reservation,power_state,'
    'maintenance,last_error'
)
_WAITING = ('wait call-back', 'clean wait', 'inspect wait', 'service wait')
_WORKING = (
    'deploying',
    'cleaning',
    'inspecting',
    'servicing',
    'deleting',
    'verifying',
)
_PERIOD = 1.0


class Ended(Exception):
    """The run is being stopped."""


@dataclasses.dataclass(frozen=True)
class State:
    state: str
    since: float
    locked_by: str | None
    off: bool
    maintenance: bool
    error: str

    @property
    def parked(self) -> bool:
        return self.state in _WAITING and self.off and not self.locked_by

    @property
    def mid_step(self) -> bool:
        return self.state in _WORKING

    @property
    def at_rest(self) -> bool:
        return not (self.mid_step or self.state in _WAITING or self.locked_by)


class Watch:
    """One listing a second for all who wait, as polling costs Ironic dear."""

    def __init__(self, lab: labs.Lab) -> None:
        self._lab = lab
        self._listed = threading.Condition()
        self._listing = False
        self._ended = threading.Event()
        self._asked = 0.0
        self._states: dict[str, State] = {}

    def next(self) -> Mapping[str, State]:
        """The states, from a request that is sent after this call."""
        called = time.monotonic()
        with self._listed:
            # One thread lists, without the lock. If it slept under the lock,
            # it could take that again and again, and starve the others.
            self._listed.wait_for(
                lambda: self._asked >= called or not self._listing
            )
            if self._asked >= called:
                return self._states
            self._listing = True
        try:
            self.pause(self._asked + _PERIOD - time.monotonic())
            asked, found = time.monotonic(), read(self._lab)
            with self._listed:
                self._asked, self._states = asked, found
            return found
        finally:
            with self._listed:
                self._listing = False
                self._listed.notify_all()

    def pause(self, seconds: float) -> None:
        if self._ended.wait(max(0, seconds)):
            raise Ended

    def end(self) -> None:
        """Make everyone who waits raise Ended."""
        self._ended.set()


def read(lab: labs.Lab) -> dict[str, State]:
    listed = nodes.call(lab.cloud, 'GET', f'/nodes?fields={_FIELDS}')
    return {node['uuid']: _state(node) for node in listed['nodes']}


def history(node: labs.Node) -> list[tuple[float, str]]:
    return [(_time(e['created_at']), e['event']) for e in node.history()]


def _state(node: Mapping[str, Any]) -> State:
    return State(
        node['provision_state'],
        _time(node['provision_updated_at']),
        node['reservation'],
        node['power_state'] == 'power off',
        node['maintenance'],
        node['last_error'] or '',
    )


def _time(text: str | None) -> float:
    return datetime.datetime.fromisoformat(text).timestamp() if text else 0.0

"""The switches, which remember what each link was last set to."""

import collections
import contextlib
import dataclasses
import threading


def name(link):
    return switch_of(link), link.get('port_id')


def switch_of(link):
    return link.get('switch_info') or link.get('switch_id')


@dataclasses.dataclass(frozen=True)
class Change:
    at: float
    link: tuple
    #: None for a reset.
    network: str | None


class Switches:
    def __init__(self, clock):
        self._clock = clock
        self._vlans = {}
        self._lock = threading.Lock()
        self._sessions = collections.Counter()
        self.changes = []
        #: No session can be opened.
        self.away = False
        #: The same for the switches of these names alone.
        self.down = set()
        #: A switch refuses a second session.
        self.one_session = False
        self.most_sessions = 0
        #: The seconds that the next plugs and unplugs take, in the request.
        self.plugs, self.unplugs = [], []

    def vlan(self, link):
        return self._vlans.get(name(link))

    def set(self, links, network):
        for link in links:
            self._vlans[name(link)] = network
            change = Change(self._clock.seconds, name(link), network)
            self.changes.append(change)

    def resets(self, link):
        return sum(
            change.link == name(link) and change.network is None
            for change in self.changes
        )

    @contextlib.contextmanager
    def session(self, links):
        """Yield whether the switches of these links let the caller in."""
        names = set(map(switch_of, links))
        with self._lock:
            self._sessions.update(names)
            most = max((self._sessions[each] for each in names), default=0)
            self.most_sessions = max(self.most_sessions, most)
        try:
            if self.one_session:
                # Real time, so that a request on another thread can overlap.
                threading.Event().wait(0.03)
            refused = self.away or (self.one_session and most > 1)
            refused = refused or not self.down.isdisjoint(names)
            yield not (names and refused)
        finally:
            with self._lock:
                self._sessions.subtract(names)

"""Orders to the simulated switch, and what they mean for a port.

The latest order that matches a link decides. A binding keeps the behaviour
that it began with, except that a held one follows later orders.

``conditions`` has the orders for a switch's sessions, and ``vlans`` what its
links carry.
"""

from collections.abc import Iterable, Mapping, Sequence
import contextlib
import dataclasses
import math
import pathlib
from typing import Any, Literal, Protocol, get_args
import uuid

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import conditions
from ironic_neutron_sync.lab.hardware import flakes
from ironic_neutron_sync.lab.hardware import vlans
from ironic_neutron_sync.lab.services import control

#: A port as Neutron's plugin gives it.
NeutronPort = Mapping[str, Any]
#: An order to the switch, as its file holds it.
Order = Mapping[str, Any]

# Worst first. A portgroup gets the worst outcome of its links.
Outcome = Literal['refuse', 'error', 'never', 'held', 'active']


@dataclasses.dataclass(frozen=True)
class Behaviour:
    outcome: Outcome = 'active'
    #: Seconds from the binding, or its release, to ACTIVE or ERROR.
    delay: float = 0.0
    #: Spend the wait in BUILD, which keeps Neutron's notifier silent.
    build: bool = False


class Cabled(Protocol):
    """A node or one of its NICs."""

    @property
    def links(self) -> Sequence[str]: ...


#: None is everything, and a string is a Neutron port's id. For a condition,
#: such as away(), a string can also be the name of a switch or of a link.
Target = Cabled | str | None


class Switch:
    """Gives orders to the switch. A network is given by name or id.

    A condition lasts until reset(), or to the end of a with block. It applies
    to both actions, 'plug' and 'unplug', unless one is given, and to every
    session unless ``times`` is.
    """

    def __init__(self, root: pathlib.Path, default: Behaviour) -> None:
        self._orders = orders(root)
        self._flakes = flakes.orders(root)
        self._conditions = conditions.orders(root)
        self._journal = journal.Journal(root)
        self._default = default
        self.reset()

    def set(
        self,
        target: Target = None,
        outcome: Outcome = 'active',
        *,
        delay: float = 0.0,
        build: bool = False,
        network: str | None = None,
    ) -> None:
        if outcome not in get_args(Outcome):
            raise ValueError(f'{outcome!r} is not in {get_args(Outcome)}')
        behaviour = dataclasses.asdict(Behaviour(outcome, delay, build))
        self._add('set', target, network, behaviour=behaviour)

    def flake(
        self,
        target: Target = None,
        kind: flakes.Kind = 'raise',
        *,
        times: int | None = 1,
        rate: float = 1.0,
        seed: int = 0,
        in_a_row: int | None = None,
        network: str | None = None,
    ) -> None:
        """Fail some attempts at wiring a port. The others go as set() says.

        :param times: how many in all; None is until reset().
        :param rate: the share of attempts to fail, drawn from the seed.
        :param in_a_row: spare a NIC after so many flakes, of any kind.
        """
        if kind not in get_args(flakes.Kind):
            raise ValueError(f'{kind!r} is not in {get_args(flakes.Kind)}')
        name, keys = uuid.uuid4().hex, _keys(target)
        flake = flakes.Flake(
            name, kind, keys, network, times, rate, seed, in_a_row
        )
        self._flakes.add(dataclasses.asdict(flake))

    def hold(
        self, target: Target = None, *, network: str | None = None
    ) -> None:
        self.set(target, 'held', network=network)

    def release(
        self, target: Target = None, *, network: str | None = None
    ) -> None:
        """End a hold, for bindings to come as well as for present ones."""
        self._add('release', target, network)

    def bind_unlinked(
        self, vif: str | None = None, *, network: str | None = None
    ) -> None:
        """Also bind ports that have no link information."""
        self._add('bind_unlinked', vif, network)

    def away(
        self,
        target: Target = None,
        *,
        action: conditions.Action | None = None,
        times: int | None = None,
    ) -> contextlib.ExitStack:
        """Change no VLAN. A bind gets 500, and an unbind still gets 200."""
        return self._condition('away', target, action, times)

    def slow(
        self,
        target: Target = None,
        *,
        seconds: float,
        action: conditions.Action | None = None,
        times: int | None = None,
    ) -> contextlib.ExitStack:
        """Take ``seconds`` for each link, inside the request."""
        return self._condition('slow', target, action, times, seconds)

    def late(
        self,
        target: Target = None,
        *,
        action: conditions.Action | None = None,
        times: int | None = None,
    ) -> contextlib.ExitStack:
        """Keep the request waiting, and do its work when the block ends."""
        return self._condition('late', target, action, times)

    def one_session(self, target: Target = None) -> contextlib.ExitStack:
        """Refuse a session while another with that switch is open.

        Sessions overlap only if they take time, so use slow() or late() too.
        """
        return self._condition('one session', target, None, None)

    def set_by_hand(self, target: Cabled | str, network: str | None) -> None:
        """Put links on a network, by its name, without Neutron knowing."""
        for link in _links(target):
            self._journal.write(
                'link', link=link, network=network, cause='hand'
            )

    def vlans(
        self, target: Cabled | str, at: float = math.inf
    ) -> list[str | None]:
        """The name of the network on each link, now or at a past time."""
        history = vlans.History(self._journal.records('link'))
        return [history.at(link, at) for link in _links(target)]

    def changes(
        self, target: Cabled | str, since: float = 0
    ) -> list[journal.LabRecord]:
        """The ``link`` records in which these links' VLANs changed."""
        history = vlans.History(self._journal.records('link'))
        found = (history.changes(link, since) for link in _links(target))
        return sorted(
            (record for each in found for record in each),
            key=lambda record: record.time,
        )

    def peak_sessions(self, since: float = 0) -> dict[str, int]:
        """The most at once, by the name of the switch."""
        sessions = self._journal.records('session', since=since)
        return vlans.peak_sessions(sessions)

    def reset(self) -> None:
        """End every order. The links keep their VLANs."""
        self._conditions.clear()
        self._flakes.clear()
        self._orders.clear()
        self._add(
            'set', None, None, behaviour=dataclasses.asdict(self._default)
        )

    def _add(
        self, verb: str, target: Target, network: str | None, **more: object
    ) -> None:
        self._orders.add(
            {'verb': verb, 'keys': _keys(target), 'network': network} | more
        )

    def _condition(
        self,
        kind: conditions.Kind,
        target: Target,
        action: conditions.Action | None,
        times: int | None,
        seconds: float = 0.0,
    ) -> contextlib.ExitStack:
        if action not in (None, *get_args(conditions.Action)):
            raise ValueError(f'{action!r} is neither plug nor unplug')
        order = dataclasses.asdict(
            conditions.Condition(
                uuid.uuid4().hex, kind, _keys(target), action, times, seconds
            )
        )
        self._conditions.add(order)
        undo = contextlib.ExitStack()
        undo.callback(self._conditions.remove, order)
        return undo


def _links(target: Cabled | str) -> Sequence[str]:
    return [target] if isinstance(target, str) else target.links


def _keys(target: Target) -> list[str] | None:
    if target is None:
        return None
    if isinstance(target, str):
        return [target]
    # A node's id matches its ports that have a host and no links.
    return [*target.links, str(target)]


def orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'switch')


def link_name(connection: Mapping[str, str]) -> str:
    switch = connection.get('switch_info') or connection.get('switch_id')
    return f'{switch} {connection.get("port_id")}'


def links_of(port: NeutronPort) -> list[str]:
    profile = port.get('binding:profile') or {}
    connections = profile.get('local_link_information') or ()
    return [link_name(each) for each in connections if each]


def decide(
    given: Sequence[Order],
    port: NeutronPort,
    network_name: str,
) -> Behaviour:
    """What the switch does with a Neutron port."""
    networks = (None, network_name, port['network_id'])
    given = [order for order in given if order['network'] in networks]
    links = links_of(port)
    if not links:
        unlinked = _matching(given, port['id'])
        if not any(order['verb'] == 'bind_unlinked' for order in unlinked):
            return Behaviour('refuse')
    return min(
        (
            _follow(_matching(given, port['id'], key))
            for key in links or [port['binding:host_id']]
        ),
        key=lambda each: (get_args(Outcome).index(each.outcome), -each.delay),
    )


def _matching(given: Iterable[Order], *keys: str) -> list[Order]:
    return [
        order
        for order in given
        if order['keys'] is None or any(key in order['keys'] for key in keys)
    ]


def _follow(given: Iterable[Order]) -> Behaviour:
    behaviour = Behaviour()
    for order in given:
        if order['verb'] == 'set':
            behaviour = Behaviour(**order['behaviour'])
        elif order['verb'] == 'release' and behaviour.outcome == 'held':
            behaviour = dataclasses.replace(behaviour, outcome='active')
    return behaviour

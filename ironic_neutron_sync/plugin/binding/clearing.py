"""Keep a node on one network, by clearing its stale bindings.

This has to precede the new bind, because an unbind resets the switch port.
The look is repeated when the wait ends, as a port can be bound meanwhile.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
import contextlib
import functools

from ironic.common import exception
from oslo_log import log
from oslo_utils import uuidutils

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import stale
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_BOOT_PHASES = [phase for phase in needs.Phase if phase.is_boot]
_LOOKING = 'Listing the ports that are bound to the node'


def clear(door: doors.Door, must_bind: bool = False) -> None:
    """Raise NetworkError if a binding that has to go may still be there.

    :param must_bind: only take note of that, as a running server is waiting
        for the bind that follows.
    """
    settings = door.conductor.settings_for(door.task.node)
    if not _looks(settings):
        return
    try:
        _clear(door, settings, (), door.retrier.call)
    except exception.NetworkError as exc:
        text = errors.other_network(door.phase, redaction.redact(str(exc)))
        if must_bind:
            telemetry.note(
                door.task.node, f'{text}. Binding its ports anyway.'
            )
        elif settings.mode is holds.Mode.ENFORCE:
            raise exception.NetworkError(text) from None
        else:
            telemetry.note(
                door.task.node, f'{text}. Going on, as the mode is warn.'
            )


def clear_again(
    door: doors.Door, needed: Collection[str]
) -> list[policy.Late]:
    """The same once the needed ports are bound. Each request has one try.

    :returns: the requests that may leave a link on another network, which
        Neutron's record would not show.
    """
    settings = door.conductor.settings_for(door.task.node)
    if not _looks(settings):
        return []
    found = _clear(door, settings, needed, lambda _, work: work())
    return policy.in_doubt(door.late(), door.facts.node.links, found.networks)


def free_macs(door: doors.Door, vif: str) -> None:
    """Take the node's MACs from the stale ports on a new VIF's network.

    Neutron would refuse the VIF the NIC's MAC. If this fails, that error
    follows, as in stock Ironic.
    """
    settings, node = (
        door.conductor.settings_for(door.task.node),
        door.facts.node,
    )
    if not (_clears(settings) and uuidutils.is_uuid_like(vif)):
        return
    try:
        with _named(_LOOKING):
            found = door.find({'mac_address': node.macs})
            others = [
                p for p in found if p.id not in (*node.vifs, vif.lower())
            ]
            new = door.find({'id': vif.lower()}) if others else []
            for port in others:
                write = policy.removal(port, door.facts, [])
                if not port.host and write.verb is policy.Verb.UNBIND:
                    write = policy.Write(policy.Verb.UPDATE, port)
                in_the_way = port.network in (each.network for each in new)
                if in_the_way and not door.refusal(write):
                    _remove(door, write, lambda _, work: work())
    except exception.NetworkError as exc:
        LOG.warning('Node %s: %s', node.uuid, redaction.redact(str(exc)))


def _clears(settings: conf.Settings) -> bool:
    return (
        settings.mode is holds.Mode.ENFORCE
        and settings.stale_bindings is conf.StaleBindings.CLEAR
    )


def _looks(settings: conf.Settings) -> bool:
    ignore = settings.stale_bindings is conf.StaleBindings.IGNORE
    return not (ignore or settings.mode is holds.Mode.OFF)


def _clear(
    door: doors.Door,
    settings: conf.Settings,
    needed: Collection[str],
    call: Callable[..., object],
) -> '_Found':
    found = _Found()

    def look() -> None:
        with _named(_LOOKING):
            call(_LOOKING, lambda: found.update(door, needed))

    look()
    for port, reason in found.left:
        telemetry.note(
            door.task.node,
            f'Port {port.label} is bound to the node too. It is left alone, '
            f'as {reason}.',
        )
    if found.writes and not found.overwriting and _clears(settings):
        for write in found.writes:
            _remove(door, write, call)
        look()
    if found.writes:
        labels = [write.port.label for write in found.writes]
        raise exception.NetworkError(
            f'Port {explain.listing(labels)} is still bound to it. Unbind or '
            'delete that in Neutron'
        )
    return found


class _Found:
    """The stale ports, as the latest look found them."""

    #: What the policy allows, and the ports that it protects, with the reason.
    writes: list[policy.Write]
    left: list[tuple[ports.Port, str]]
    #: One of the writes would reset a link that the node needs.
    overwriting: bool
    #: Those of the needed ports.
    networks: set[str]

    def update(self, door: doors.Door, needed: Collection[str]) -> None:
        facts, bound = door.facts, door.bound_ports()
        ours = [port for port in bound if port.id in needed]
        self.networks = {port.network for port in ours}
        vacant = facts.occupancy is policy.Occupancy.VACANT
        extra = [
            port
            for port in stale.find(facts.node, door.phase, vacant, bound)
            if port.network not in self.networks
        ]
        networks = _boot_networks(door.task, extra)
        self.writes, self.left = [], []
        for port in extra:
            write = policy.removal(port, facts, networks)
            if objection := door.refusal(write):
                self.left.append((port, objection.reason))
            else:
                self.writes.append(write)
        self.overwriting = any(
            links.among(link, own.links)
            for write in self.writes
            for link in write.resets
            for own in ours
        )


def _remove(
    door: doors.Door, write: policy.Write, call: Callable[..., object]
) -> None:
    deleting, port = write.verb is policy.Verb.DELETE, write.port
    verb = 'Deleting' if deleting else 'Unbinding'
    # Note it first, so that the old binding is on record whatever follows.
    telemetry.note(
        door.task.node,
        f'{verb} stale port {port.label}. Its binding was: {port.binding}',
    )
    what = f'{verb} stale port {port.id}'
    # If the port has moved to another server meanwhile, the next look tells.
    with _named(what), contextlib.suppress(doors.NotSent):
        call(what, functools.partial(door.remove, write))
        if deleting:
            removal.strike_off(door.task, [port.id])


@contextlib.contextmanager
def _named(what: str) -> Iterator[None]:
    try:
        yield
    except exception.NetworkError:
        raise
    except Exception as exc:
        # Ironic's look-ups let the errors of its client through.
        if (failure := failures.classify(exc).request) is None:
            raise
        raise exception.NetworkError(f'{what} failed: {failure}') from exc


def _boot_networks(
    task: protocols.Task, found: Sequence[ports.Port]
) -> list[str]:
    # Look the networks up only for a boot port, as each costs a request.
    if all(port.owner != ports.BOOT_OWNER for port in found):
        return []
    networks = []
    for phase in _BOOT_PHASES:
        # Skip a network that is not configured; few clouds have all five.
        with contextlib.suppress(exception.InvalidParameterValue):
            lookup = getattr(task.driver.network, f'get_{phase}_network_uuid')
            networks.append(lookup(task))
    return networks

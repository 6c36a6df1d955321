"""Take a node's boot ports away."""

from collections.abc import Collection, Sequence

from ironic.common import exception
from oslo_utils import uuidutils

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols


def recorded(task: protocols.Task, phase: needs.Phase) -> list[str]:
    """The ids of the ports that the node has for a phase."""
    found = (nic.internal_info.get(phase.vif_key) for nic in task.ports)
    return [port_id for port_id in found if port_id]


def remove(
    door: doors.Door, networks: Collection[str], make_way: bool = False
) -> None:
    """Delete the phase's boot ports, or raise NetworkError.

    Stock Ironic deletes whatever has a boot NIC's MAC on the network, even a
    tenant's port. Here such a port stays; to ``make_way``, it is unbound and
    gives the MAC up.
    """
    macs = [nic.address for nic in nics.given_boot_ports(door.task)]
    port_ids = recorded(door.task, door.phase)
    what = f'Deleting the {door.phase} ports'

    def attempt() -> None:
        query = {
            'network_id': list(networks),
            'mac_address': door.facts.node.macs,
        }
        found = door.find(query, as_stock=True)
        # A NIC's MAC may have been changed, or the node's boot network.
        missed = _uuids(set(port_ids) - {port.id for port in found})
        found += door.find({'id': missed}, as_stock=True)
        writes = []
        for port in found:
            as_stock = port.mac in macs or port.id in port_ids
            write = policy.removal(port, door.facts, networks, as_stock)
            in_the_way = make_way and port.mac in macs
            if write.verb is policy.Verb.DELETE or in_the_way:
                writes.append(write)
        _send(door, writes)

    door.retrier.require(what, attempt, at_least=retries.stock_tries())
    strike_off(door.task, port_ids)


def discard(
    door: doors.Door, port_ids: Collection[str], networks: Collection[str] = ()
) -> None:
    """Remove the ports of a boot that will not happen. It is tried once."""
    try:
        writes = [
            policy.removal(port, door.facts, networks, as_stock=True)
            for port in door.find({'id': _uuids(port_ids)})
        ]
        _send(door, [w for w in writes if w.verb is policy.Verb.DELETE])
    except (client.RequestFailed, exception.NetworkError) as exc:
        telemetry.note(
            door.task.node,
            f'Neutron did not delete the {door.phase} ports ({exc}). The next '
            'operation on this node tries again.',
        )
    else:
        strike_off(door.task, port_ids)


def strike_off(task: protocols.Task, port_ids: Collection[str]) -> None:
    """Take ports that are no longer the node's off the NICs' records."""
    keys = [phase.vif_key for phase in needs.STATES]
    for nic in (*task.ports, *task.portgroups):
        info = {
            key: value
            for key, value in nic.internal_info.items()
            if key not in keys or value not in port_ids
        }
        if info != nic.internal_info:
            nic.internal_info = info
            nic.save()
    node = task.node
    left = (recorded(task, phase) for phase in needs.Phase if phase.is_boot)
    if stored.PROOF_PORTS in node.driver_internal_info and not any(left):
        node.del_driver_internal_info(stored.PROOF_PORTS)
        node.save()


def _send(door: doors.Door, writes: Sequence[policy.Write]) -> None:
    """None begins after an outage, so a hung Neutron costs one timeout."""
    errors = []

    def send(write: policy.Write) -> None:
        try:
            door.remove(write)
        except doors.NotSent as exc:
            door.note_left(write.port.label, exc)
        except client.RequestFailed as exc:
            if exc.transient or exc.timed_out:
                raise
            errors.append(exc)

    for outcome in door.each(
        send, writes, lambda write: write.reaches, stop_at_failure=True
    ):
        outcome.result()
    if errors:
        raise errors[0]


def _uuids(port_ids: Collection[str]) -> list[str]:
    return sorted(filter(uuidutils.is_uuid_like, port_ids))

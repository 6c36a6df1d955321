"""The last act: plant leftovers beside live servers, and have them repaired.

What became of each port is judged from Neutron's API and its journal. The
command's own word counts only against it.
"""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
import time
from typing import Any

from ironic_neutron_sync.lab.hardware import nodes
from tests import command
from tests import lab as labs
from tests.lab.chaos import states

_BOOT = 'baremetal:none'
_HOST = 'binding:host_id'
# Networks of their own, on which no port of the run can hold a MAC.
_PRESENT, _EARLIER = 'present-tenant', 'earlier-tenant'

_Ports = Mapping[str, Mapping[str, Any]]


@dataclasses.dataclass
class Planted:
    #: What each port is, by id. These must be deleted.
    boot_ports: dict[str, str] = dataclasses.field(default_factory=dict)
    #: These must stay, but unbound and without a node's MAC.
    tenant_ports: dict[str, str] = dataclasses.field(default_factory=dict)
    #: These must not change at all.
    untouchable: dict[str, str] = dataclasses.field(default_factory=dict)
    #: The nodes whose VIF was deleted, which must be off their record.
    bereft: list[labs.Node] = dataclasses.field(default_factory=list)
    #: The servers whose links must not change.
    live: list[labs.Node] = dataclasses.field(default_factory=list)
    macs: set[str] = dataclasses.field(default_factory=set)


@dataclasses.dataclass(frozen=True)
class Outcome:
    counts: Mapping[str, int]
    violations: Sequence[str]


def play(
    lab: labs.Lab,
    used: Sequence[labs.Node],
    bystanders: Sequence[labs.Node],
    untouchable: Mapping[str, str],
) -> Outcome:
    """A third of the available nodes are deployed; the others stay vacant.

    :param untouchable: what each port of the run that must stay is, by id.
    """
    now = states.read(lab)
    fleet = [node for node in used if now[node.id].state == 'available']
    fleet += [lab.enroll(2) for _ in range(3 - len(fleet))]
    planted = _plant(lab, fleet)
    planted.untouchable |= untouchable
    planted.live += bystanders
    env = command.standalone(lab.ironic_url, lab.neutron_url)
    began = time.time()
    first = command.run(env, 'audit', '--fix', '--apply')
    second = command.run(env, 'audit', '--fix')
    listed = lab.cloud.network.get('/ports').json()['ports']
    violations = [
        *_unrepaired(lab, planted, {port['id']: port for port in listed}),
        *_harmed(lab, planted, began),
        *(r.err for r in (first, second) if r.code not in (0, 1)),
        *(f'Still repairable: {row}' for row in second.rows if row['Fix']),
    ]
    leftovers = planted.boot_ports, planted.tenant_ports, planted.bereft
    counts = {
        'leftovers planted': sum(map(len, leftovers)),
        'repairs': sum(row['Result'] == 'fixed' for row in first.rows),
        'ports that had to stay': len(planted.untouchable),
        'left for an operator': sum(
            row['Problem'] != 'unproven' for row in second.rows
        ),
    }
    return Outcome(counts, violations)


def wire(
    lab: labs.Lab, node: labs.Node, nic: int, network: str, **fields: Any
) -> str:
    """A port that is bound to a NIC, behind Ironic's back."""
    record = lab.cloud.baremetal.get_port(node.nics[nic].id)
    profile = {'local_link_information': [record.local_link_connection]}
    binding = {
        'mac_address': record.address,
        'binding_host_id': node.id,
        'binding_vnic_type': 'baremetal',
        'binding_profile': profile,
    }
    return node.create_vif(network, **binding | fields)


def add_network(lab: labs.Lab, name: str, cidr: str) -> None:
    neutron = lab.cloud.network
    lab.networks[name] = network = neutron.create_network(name=name).id
    neutron.create_subnet(network_id=network, ip_version=4, cidr=cidr)


def _plant(lab: labs.Lab, fleet: Sequence[labs.Node]) -> Planted:
    planted = Planted(macs={nic.mac for node in fleet for nic in node.nics})
    for index, name in enumerate([_PRESENT, _EARLIER]):
        add_network(lab, name, f'10.{110 + index}.0.0/20')
    kinds = _live_server, _stale_ports, _blocked_nics
    for index, node in enumerate(fleet):
        kinds[index % len(kinds)](lab, node, planted)
    gone = lab.enroll(state='enroll')
    port = wire(lab, gone, 0, _EARLIER)
    nodes.call(lab.cloud, 'DELETE', f'/nodes/{gone.id}')
    planted.untouchable[port] = "a deleted node's, or another Ironic's"
    # The switch finishes later, which would pass for a change.
    ports = [*planted.boot_ports, *planted.tenant_ports, *planted.untouchable]
    lab.wait_until(lambda: _settled(lab, ports), 'the planted ports')
    return planted


def _live_server(lab: labs.Lab, node: labs.Node, planted: Planted) -> None:
    vif = _attach(node, 0)
    node.deploy()
    planted.live.append(node)
    boot = {'device_owner': _BOOT, 'device_id': node.id}
    planted.untouchable |= {
        vif: "a live server's VIF",
        wire(lab, node, 0, 'cleaning', **boot): "a boot port on a VIF's NIC",
        wire(lab, node, 1, _EARLIER): 'a port bound by hand to a live server',
    }


def _stale_ports(lab: labs.Lab, node: labs.Node, planted: Planted) -> None:
    boot = {'device_owner': _BOOT, 'device_id': node.id}
    planted.boot_ports[wire(lab, node, 0, 'cleaning', **boot)] = 'a boot port'
    port = wire(lab, node, 1, _EARLIER, device_owner='compute:nova')
    planted.tenant_ports[port] = "an earlier tenant's port"
    port = wire(lab, node, 0, _EARLIER, device_owner='trunk:subport')
    planted.untouchable[port] = "a trunk's subport"
    lab.cloud.network.delete_port(_attach(node, 1))
    planted.bereft.append(node)


def _blocked_nics(lab: labs.Lab, node: labs.Node, planted: Planted) -> None:
    port = node.create_vif(_EARLIER, mac_address=node.nics[0].mac)
    planted.tenant_ports[port] = 'an unbound port with a MAC'
    vif = _attach(node, 1)
    planted.untouchable[vif] = 'a VIF that waits for its deploy'
    port = node.create_vif(
        _EARLIER, mac_address=node.nics[1].mac, binding_host_id='compute-1'
    )
    planted.untouchable[port] = "a virtual machine's port with a node's MAC"


def _attach(node: labs.Node, nic: int) -> str:
    return node.attach_vif(node.create_vif(_PRESENT), nic=node.nics[nic])


def _settled(lab: labs.Lab, ids: Sequence[str]) -> bool:
    return all(
        port.status == 'ACTIVE' or not port.binding_profile
        for port in lab.cloud.network.ports()
        if port.id in ids
    )


def _unrepaired(
    lab: labs.Lab, planted: Planted, ports: _Ports
) -> Iterator[str]:
    for port_id, what in planted.boot_ports.items():
        if port_id in ports:
            yield f'Port {port_id}, {what}, is still there.'
    for port_id, what in planted.tenant_ports.items():
        port = ports.get(port_id)
        if not port:
            yield f'Port {port_id}, {what}, was deleted.'
        elif port[_HOST] or port['mac_address'] in planted.macs:
            yield f"Port {port_id}, {what}, is bound or has a node's MAC."
    for node in planted.bereft:
        if nodes.call(lab.cloud, 'GET', f'/nodes/{node.id}/vifs')['vifs']:
            yield f'Node {node.id} still has a deleted VIF on record.'


def _harmed(lab: labs.Lab, planted: Planted, since: float) -> Iterator[str]:
    for record in lab.journal.records('port'):
        what = planted.untouchable.get(record.port or '')
        if what and record.time >= since:
            yield f'Port {record.port}, {what}, was changed.'
    for node in planted.live:
        for change in lab.switch.changes(node, since):
            yield f'Link {change["link"]} of live server {node} was changed.'

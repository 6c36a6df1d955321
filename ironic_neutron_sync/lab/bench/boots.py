"""Deploy nodes as far as their first power-on, and time that.

The ramdisks are kept from calling Ironic, so a node falls silent once it is
on. All waiting is done on the journal, which costs the services nothing.
"""

from collections.abc import Sequence
import time

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.bench import figures
from ironic_neutron_sync.lab.bench import runs

STOCK, OURS = 'neutron', 'neutron-sync'
TIMEOUT = 300

# Neutron holds events back for 2 s after sending one, and Ironic goes on for
# 1 s after a power change.
_CALM = {'event': 2.1, 'power': 1.2, 'request': 0.3}
_IN_FLIGHT = 3


def enroll(
    run: runs.Run,
    lab: labs.Lab,
    count: int,
    interface: str,
    *,
    nics: int = 1,
    vif: bool = True,
    **driver_info: object,
) -> list[labs.Node]:
    nodes = []
    for number in range(1, count + 1):
        run.note(f'Enrolling node {number} of {count}')
        nodes.append(
            lab.enroll(
                nics,
                state='enroll',
                network_interface=interface,
                driver_info=driver_info,
            )
        )
        nodes[-1].provision('manage')
    for node in nodes:
        node.wait_for('manageable')
        node.provision('provide')
    for node in nodes:
        node.wait_for('available')
        lab.machine(node).pause_agent()
        if vif:
            node.attach_vif()
    return nodes


def warm_up(run: runs.Run, lab: labs.Lab, interface: str) -> None:
    """A service's first deploy pays for imports and empty caches."""
    (node,) = enroll(
        run,
        lab,
        1,
        interface,
        # Spares the run 10 s of stock's sleep.
        fail_on_binding_failure=interface != STOCK,
    )
    run.note('Warming up')
    lab.switch.set(node, delay=0.5)
    request(node)
    power_on(lab, node)


def settle(lab: labs.Lab) -> None:
    """Wait until the cloud is quiet."""

    def quiet() -> bool:
        return not any(
            lab.journal.records(kind, since=time.time() - seconds)
            for kind, seconds in _CALM.items()
        )

    lab.wait_until(quiet, 'the cloud to fall quiet')


def request(node: labs.Node) -> float:
    sent = time.time()
    node.provision('active')
    return sent


def alone(lab: labs.Lab, node: labs.Node) -> figures.Samples:
    """Time one deploy with nothing else going on."""
    settle(lab)
    return timed(lab, node, request(node))


def timed(lab: labs.Lab, node: labs.Node, sent: float) -> figures.Samples:
    """Wait for a node's power-on, and say where the time went."""
    boot = power_on(lab, node)
    if boot.early:
        raise labs.LabError(f'Powered on too soon. {node.describe()}')
    binds = lab.journal.records('bind', node=node, network='provisioning')
    active = max(port.time for port in boot.ports)
    return {
        'to_first_bind': binds[0].time - sent,
        'to_last_bind': binds[-1].time - sent,
        'to_last_active': active - sent,
        'to_power_on': boot.time - sent,
        'lag': boot.time - active,
    }


def feed(lab: labs.Lab, nodes: Sequence[labs.Node], index: int) -> None:
    """Deploy one of a series, no faster than Ironic binds their ports."""
    if index >= _IN_FLIGHT:
        bound(lab, nodes[index - _IN_FLIGHT])
    request(nodes[index])


def bound(lab: labs.Lab, node: labs.Node) -> None:
    node.wait_until(
        lambda: lab.journal.records('bind', node=node, network='provisioning'),
        'a provisioning port',
    )


def park(run: runs.Run, lab: labs.Lab, nodes: Sequence[labs.Node]) -> None:
    """Leave nodes waiting for ports that the switch holds."""
    for index in range(len(nodes)):
        run.note(f'Parking node {index + 1} of {len(nodes)}')
        feed(lab, nodes, index)
    for node in nodes[-_IN_FLIGHT:]:
        node.wait_for('wait call-back', step='wait_for_provisioning_ports')


def power_on(lab: labs.Lab, node: labs.Node) -> judge.PowerOn:
    node.wait_until(
        lambda: lab.journal.records('power', node=node, state='on'),
        'its power-on',
        timeout=TIMEOUT,
    )
    return lab.power_ons(node)[0]

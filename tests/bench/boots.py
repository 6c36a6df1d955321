"""Deploy or clean nodes as far as their first power-on, and time that.

The ramdisks are kept from calling Ironic, so a node falls silent once it is
on. All waiting is done on the journal, which costs the services nothing.
"""

from collections.abc import Sequence
import dataclasses
import time

import requests

from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.hardware.nodes import call
from ironic_neutron_sync.lab.services import site
from tests import lab as labs
from tests.bench import figures
from tests.bench import runs

STOCK, OURS = 'neutron', 'neutron-sync'
TIMEOUT = 300
#: Seconds between stock's looks at a port.
STOCK_PERIOD = 10.0

# Neutron holds events back for 2 s after sending one, and Ironic goes on for
# 1 s after a power change.
_CALM = {'event': 2.1, 'power': 1.2, 'request': 0.3}
IN_FLIGHT = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Operation:
    """Something that boots a ramdisk, in the words of Ironic's API."""

    #: The provision state that it starts from, and the request that starts it.
    start: str
    verb: str
    network: str
    #: The provision state of a parked node, and of one that has booted.
    waiting: str
    #: The ``[conductor]`` option that limits how many may be under way.
    limit: str


DEPLOY = Operation(
    start='available',
    verb='active',
    network='provisioning',
    waiting='wait call-back',
    limit='max_concurrent_deploy',
)
CLEANING = Operation(
    start='manageable',
    verb='provide',
    network='cleaning',
    waiting='clean wait',
    limit='max_concurrent_clean',
)


def enroll(
    run: runs.Run,
    lab: labs.Lab,
    count: int,
    interface: str,
    *,
    nics: int = 1,
    vif: bool = True,
    operation: Operation = DEPLOY,
    deploy_interface: str = 'direct',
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
                deploy_interface=deploy_interface,
                driver_info=driver_info,
                automated_clean=operation is CLEANING,
            )
        )
        nodes[-1].provision('manage')
    if operation.start == 'available':
        for node in nodes:
            node.wait_for('manageable')
            node.provision('provide')
    for node in nodes:
        node.wait_for(operation.start)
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


def request(node: labs.Node, operation: Operation = DEPLOY) -> float:
    sent = time.time()
    node.provision(operation.verb)
    return sent


def ask_once(
    lab: labs.Lab, node: labs.Node, kind: str, target: str
) -> requests.Response:
    """Ask for a state once. The SDK would hide a 503 by asking again."""
    with site.http_session() as session:
        return session.put(
            f'{lab.ironic_url}/v1/nodes/{node}/states/{kind}',
            json={'target': target},
            headers={'X-OpenStack-Ironic-API-Version': 'latest'},
            timeout=TIMEOUT,
        )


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


def feed(
    lab: labs.Lab, nodes: Sequence[labs.Node], index: int, operation: Operation
) -> None:
    """Start one of a series, no faster than Ironic binds their ports."""
    if index >= IN_FLIGHT:
        bound(lab, nodes[index - IN_FLIGHT], operation)
    request(nodes[index], operation)


def bound(lab: labs.Lab, node: labs.Node, operation: Operation) -> None:
    network = operation.network
    node.wait_until(
        lambda: lab.journal.records('bind', node=node, network=network),
        f'a {network} port',
    )


def park(run: runs.Run, lab: labs.Lab, nodes: Sequence[labs.Node]) -> None:
    """Leave nodes waiting for ports that the switch holds."""
    for index in range(len(nodes)):
        run.note(f'Parking node {index + 1} of {len(nodes)}')
        feed(lab, nodes, index, DEPLOY)
    for node in nodes[-IN_FLIGHT:]:
        node.wait_for('wait call-back', step='wait_for_provisioning_ports')


def states(lab: labs.Lab) -> dict[str, tuple[str, bool]]:
    """Each node's provision state and whether it is locked, in one request."""
    path = '/nodes?fields=uuid,provision_state,reservation'
    return {
        node['uuid']: (node['provision_state'], bool(node['reservation']))
        for node in call(lab.cloud, 'GET', path)['nodes']
    }


def power_on(lab: labs.Lab, node: labs.Node) -> judge.JudgedPowerOn:
    node.wait_until(
        lambda: lab.journal.records('power', node=node, state='on'),
        'its power-on',
        timeout=TIMEOUT,
    )
    return lab.power_ons(node)[0]

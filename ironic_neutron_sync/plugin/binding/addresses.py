"""Share out the last addresses of a boot network as stock Ironic does.

It creates a node's ports one by one and waits for each, so nodes that start
together each get a first address before any gets a second.
"""

import collections
import contextlib
import threading

from ironic.common import states
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

# These reads only change an order, but they are slowest when many nodes
# start, which is when it matters. Stock waits this long for a first port.
_TIMEOUT = 10.0
_STARTING = [states.DEPLOYING, states.CLEANING, states.INSPECTING]


def scarce(conductor: process.Conductor, network: str, wanted: int) -> bool:
    """Whether all starting nodes and one more could not have ``wanted``."""
    try:
        answer = conductor.neutron(_TIMEOUT).request(
            'GET', f'/network-ip-availabilities/{network}', **client.ONCE
        )
    except client.RequestFailed as exc:
        LOG.info('The free addresses of %s are unknown: %s', network, exc)
        return False
    free: collections.Counter[int] = collections.Counter()
    for subnet in answer['network_ip_availability']['subnet_ip_availability']:
        free[subnet['ip_version']] += subnet['total_ips'] - subnet['used_ips']
    nodes = 1
    if manager := conductor.manager:
        nodes += manager.dbapi.count_nodes_in_provision_state(_STARTING)
    return any(count < wanted * nodes for count in free.values())


def let_others_in(
    conductor: process.Conductor, node: protocols.IronicNode, first_port: str
) -> None:
    """Pause if, and as long as, stock Ironic would after a first port."""
    with contextlib.suppress(client.RequestFailed):
        seen = reader.read(conductor.neutron(_TIMEOUT), [first_port])
        if any(port.status == 'ACTIVE' for port in seen.values()):
            return
    pause = cfg.CONF.agent.neutron_agent_status_retry_interval
    telemetry.note(
        node,
        'The boot network is short of addresses. The other ports follow in '
        f'{pause} s, so that other nodes get their first.',
    )
    conductor.clock.wait(threading.Event(), pause)

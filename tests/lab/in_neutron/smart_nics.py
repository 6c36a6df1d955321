"""The Neutron agent that runs on a smart NIC.

After powering a node, Ironic waits to see this agent down and then up. So that
no timing can make it miss either, the agent comes up once it was seen down.
"""

import webob

from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.services import site


class Agents:
    def __init__(self) -> None:
        self._boots_seen: set[tuple[str, float]] = set()

    def answer(self, request: webob.Request) -> webob.Response | None:
        """Answer a request for a smart NIC's agent, and no other."""
        host = request.GET.get('host', '')
        node = host.removeprefix(machine.SMART_NIC_PREFIX)
        if request.path != '/v2.0/agents' or node == host:
            return None
        state = machine.Machine(site.own_root(), node)
        boot = (node, state.power_changed_at)
        alive = state.powered and boot in self._boots_seen
        self._boots_seen.add(boot)
        agent = {'id': node, 'host': host, 'alive': alive}
        return webob.Response(json={'agents': [agent]})

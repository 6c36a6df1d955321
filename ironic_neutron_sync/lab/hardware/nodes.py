"""A handle for driving one node through Ironic's API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import openstack.baremetal.v1.node
import openstack.connection
import openstack.exceptions

from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.services import site

T = TypeVar('T')


def call(
    cloud: openstack.connection.Connection,
    method: str,
    path: str,
    body: object = None,
) -> Any:
    """Call Ironic's newest API, which the SDK's resources can lag behind."""
    answer = cloud.baremetal.request(
        path, method, json=body, microversion='latest'
    )
    openstack.exceptions.raise_from_response(answer)
    return answer.json() if answer.content else None


def last_failure(cloud: openstack.connection.Connection, node: str) -> str:
    """What last_error said, until Ironic's next power sync cleared it."""
    history = call(cloud, 'GET', f'/nodes/{node}/history?detail=true')
    errors = [
        entry
        for entry in history['history']
        # Ironic follows a failure with a summary, such as "deployment_end".
        if entry['severity'] == 'ERROR'
        and not (entry['event_type'] or '').endswith('_end')
    ]
    return str(errors[-1]['event']) if errors else ''


class LabNode:
    def __init__(
        self,
        cloud: openstack.connection.Connection,
        where: site.Site,
        networks: Mapping[str, str],
        created: Mapping[str, Any],
        nics: Sequence[enrolment.EnrolledNic],
    ) -> None:
        self.id: str = created['uuid']
        self.name: str = created['name']
        self.nics = nics
        self._cloud = cloud
        self._site = where
        self._networks = networks
        self._instance_info = created['instance_info']

    def __str__(self) -> str:
        return self.id

    @property
    def links(self) -> list[str]:
        return [link for nic in self.nics for link in nic.links]

    def get(self) -> openstack.baremetal.v1.node.Node:
        """The node, with its last_error even if a power sync cleared it."""
        node = self._cloud.baremetal.get_node(self.id)
        if node.provision_state.endswith('failed') and not node.last_error:
            node.last_error = last_failure(self._cloud, self.id)
        return node

    def history(self) -> list[dict[str, Any]]:
        return list(self._call('GET', '/history?detail=true')['history'])

    def create_vif(self, network: str = 'tenant', **fields: Any) -> str:
        network_id = self._networks.get(network, network)
        port = self._cloud.network.create_port(network_id=network_id, **fields)
        return str(port.id)

    def attach_vif(
        self,
        vif: str | None = None,
        *,
        nic: enrolment.EnrolledNic | None = None,
    ) -> str:
        """Attach a Neutron port, by default a new one on the tenant network.

        A NIC in a portgroup stands for the portgroup.
        """
        body = {'id': vif or self.create_vif()}
        if nic and nic.portgroup_id:
            body['portgroup_uuid'] = nic.portgroup_id
        elif nic:
            body['port_uuid'] = nic.id
        self._call('POST', '/vifs', body)
        return body['id']

    def attach_vifs(self) -> list[str]:
        """Give each NIC or portgroup a VIF, in the order of the NICs."""
        slots = {nic.portgroup_id or nic.id: nic for nic in self.nics}
        return [self.attach_vif(nic=nic) for nic in slots.values()]

    def provision(self, verb: str, **arguments: object) -> None:
        """Ask for a provision state change, without waiting for it."""
        self._call('PUT', '/states/provision', {'target': verb} | arguments)

    def start_deploy(self, **arguments: object) -> None:
        # Undeploying clears it.
        if not self._call('GET', '?fields=instance_info')['instance_info']:
            patch = {'path': '/instance_info', 'value': self._instance_info}
            self._call('PATCH', '', [{'op': 'add'} | patch])
        self.provision('active', **arguments)

    def deploy(self, **arguments: object) -> openstack.baremetal.v1.node.Node:
        self.start_deploy(**arguments)
        return self.wait_for('active')

    def undeploy(self) -> openstack.baremetal.v1.node.Node:
        self.provision('deleted')
        return self.wait_for('available')

    def wait_for(
        self,
        state: str,
        *,
        step: str | None = None,
        timeout: float = waiting.TIMEOUT,
    ) -> openstack.baremetal.v1.node.Node:
        """Wait until the node is unlocked in a state, at a deploy step.

        Fails at once if the node comes to rest anywhere else.
        """
        what = f'state {state!r}' + (f' at step {step}' if step else '')
        fields = 'provision_state,target_provision_state,reservation'

        def arrived() -> bool:
            node = self._call('GET', f'?fields={fields},deploy_step')
            if node['reservation']:
                return False
            now = node['provision_state']
            if now == state:
                return step in (None, (node['deploy_step'] or {}).get('step'))
            if now.endswith('failed') or not node['target_provision_state']:
                raise waiting.LabError(f'Expected {what}. {self.describe()}')
            return False

        self.wait_until(arrived, what, timeout=timeout)
        return self.get()

    def wait_until(
        self,
        condition: Callable[[], T | None],
        what: str,
        *,
        timeout: float = waiting.TIMEOUT,
    ) -> T:
        return waiting.until(
            condition,
            what,
            timeout=timeout,
            check=self._site.check,
            explain=self.describe,
        )

    def describe(self) -> str:
        node = self._call('GET', '')
        return (
            f'Node {self.name} ({self.id}) is in {node["provision_state"]!r} '
            f'with {node["power_state"]}, '
            f'deploy step {(node["deploy_step"] or {}).get("step")}, '
            f'reservation {node["reservation"]} and '
            f'last_error {node["last_error"]!r}. Logs: {self._site.logs}'
        )

    def _call(self, method: str, path: str, body: object = None) -> Any:
        return call(self._cloud, method, f'/nodes/{self.id}{path}', body)

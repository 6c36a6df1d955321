"""The lab's machines: their BMCs, their ramdisks and their enrolment."""

from collections.abc import Mapping, Sequence
import itertools
import sys
from typing import Any, Literal
import uuid

import openstack.connection

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.hardware import nodes
from ironic_neutron_sync.lab.services import process
from ironic_neutron_sync.lab.services import site


def simulator(
    where: site.Site, name: str, module: str, *arguments: str
) -> process.Service:
    """The service of a module that takes its port as its first argument."""
    return where.service(
        name,
        sys.executable,
        '-m',
        module,
        str(where.port(name)),
        *arguments,
        ready=lambda: site.answers(where.url(name)),
    )


class LabFleet:
    def __init__(
        self,
        cloud: openstack.connection.Connection,
        where: site.Site,
        networks: Mapping[str, str],
        switches: int,
    ) -> None:
        self._cloud = cloud
        self._site = where
        self._networks = networks
        self._switches = switches
        self._numbers = itertools.count(1)
        enrolment.create_images(where)

    def enroll(
        self,
        nics: int | Sequence[enrolment.NicSpec] = 1,
        *,
        driver: str = 'ipmi',
        state: Literal['enroll', 'manageable', 'available'] = 'available',
        **fields: Any,
    ) -> nodes.LabNode:
        """Add a machine. fields are those of an Ironic node.

        driver_info and instance_info are laid over ones that work.
        """
        if isinstance(nics, int):
            nics = [enrolment.NicSpec()] * nics
        number = next(self._numbers)
        created = self._create_node(number, driver, fields)
        journal.Journal(self._site.root).write(
            'node',
            node=created['uuid'],
            network_interface=created['network_interface'],
        )
        ports = self._create_ports(created['uuid'], number, nics)
        machine.Machine(self._site.root, created['uuid']).build(
            [port.mac for port in ports]
        )
        node = nodes.LabNode(
            self._cloud, self._site, self._networks, created, ports
        )
        if state != 'enroll':
            node.provision('manage')
            node.wait_for('manageable')
        if state == 'available':
            node.provision('provide')
            node.wait_for('available')
        return node

    def _create_node(
        self, number: int, driver: str, fields: Mapping[str, Any]
    ) -> Any:
        node = fields.get('uuid') or str(uuid.uuid4())
        bmc = enrolment.ipmi_info(node, number) if driver == 'ipmi' else {}
        defaults = {
            'driver_info': enrolment.ramdisk_info(self._site) | bmc,
            'instance_info': enrolment.instance_info(
                self._site, fields.get('deploy_interface', 'direct')
            ),
            'properties': {'cpu_arch': 'x86_64'},
        }
        merged = {k: v | fields.get(k, {}) for k, v in defaults.items()}
        body = {'uuid': node, 'name': f'node-{number}', 'driver': driver}
        return self._post('/nodes', {**body, **fields, **merged})

    def _create_ports(
        self, node: str, number: int, nics: Sequence[enrolment.NicSpec]
    ) -> list[enrolment.EnrolledNic]:
        groups: dict[str, str] = {}
        ports = []
        for index, nic in enumerate(nics):
            body = enrolment.port_fields(
                nic, node, number, index, self._switches
            )
            if nic.portgroup:
                if nic.portgroup not in groups:
                    group = {'node_uuid': node, 'address': body['address']}
                    created = self._post('/portgroups', group)
                    groups[nic.portgroup] = created['uuid']
                body['portgroup_uuid'] = groups[nic.portgroup]
            ports.append(
                enrolment.EnrolledNic.from_json(self._post('/ports', body))
            )
        return ports

    def _post(self, path: str, body: Mapping[str, Any]) -> Any:
        return nodes.call(self._cloud, 'POST', path, body)

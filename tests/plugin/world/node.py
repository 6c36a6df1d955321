"""A handle on one node, which asks the conductor as Ironic's API would."""

from ironic import objects
from ironic.common import states
from ironic.conductor import task_manager
import pytest

from ironic_neutron_sync import releases
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import summary

ERASE = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
SERVICE = {'interface': 'deploy', 'step': 'burnin_cpu'}


class Node:
    def __init__(self, world, uuid, macs, machine):
        self.uuid, self.macs, self.machine = uuid, macs, machine
        self._world = world

    @property
    def record(self):
        return objects.Node.get(self._world.context, self.uuid)

    @property
    def state(self):
        return self.record.provision_state

    @property
    def hold(self):
        return self.record.driver_internal_info.get('neutron_sync')

    @property
    def stage(self):
        return (self.hold or {}).get('stage')

    @property
    def parked(self):
        node, hold = self.record, self.hold or {}
        return (
            hold.get('stage') == 'parked'
            and node.provision_state
            in ('wait call-back', 'clean wait', 'inspect wait')
            and node.reservation is None
            and node.power_state == 'power off'
        )

    @property
    def boots(self):
        return [boot.ports for boot in self.machine.boots]

    @property
    def notes(self):
        """All that the plugin has written for people."""
        rows = self.history('neutron-sync', summary.EVENT_TYPE)
        return '\n'.join(row.partition(' Data: {')[0] for row in rows)

    @property
    def boot_entries(self):
        rows = self.history(boot_summary.EVENT_TYPE)
        return [boot_summary.parse(row) for row in rows]

    def history(self, *event_types):
        entries = objects.NodeHistory.list_by_node_id(
            self._world.context, self.record.id
        )
        return [e.event for e in entries if e.event_type in event_types]

    def lock(self):
        return task_manager.acquire(self._world.context, self.uuid)

    def change(self, **fields):
        node = self.record
        node.update(fields)
        node.save()

    def change_info(self, **values):
        info = self.record.driver_internal_info | values
        kept = {key: value for key, value in info.items() if value is not None}
        self.change(driver_internal_info=kept)

    def call(self, method, *args, **kwargs):
        """Call the conductor, and let it do all that takes no waiting."""
        with self._world.at(self._world.conductor_of(self)) as process:
            call = getattr(process.manager, method)
            call(self._world.context, self.uuid, *args, **kwargs)
        self._world.run()

    def attach(self, **fields):
        vif = self._world.neutron.create(**fields)['id']
        self.call('vif_attach', {'id': vif})
        return vif

    def deploy(self):
        self.call('do_node_deploy')

    def rebuild(self):
        self.call('do_node_deploy', rebuild=True)

    def undeploy(self):
        self.call('do_node_tear_down')

    def clean(self):
        self.call('do_node_clean', [ERASE])

    def provide(self):
        self.call('do_provisioning_action', 'provide')

    def inspect(self):
        self.call('inspect_hardware')

    def abort(self):
        old = int(releases.version().partition('.')[0]) < 35
        if old and self.state == states.DEPLOYWAIT:
            pytest.skip('Ironic can abort a deploy only from 35 on')
        self.call('do_provisioning_action', 'abort')

    def service(self, step=SERVICE, **kwargs):
        self.call('do_node_service', [step], **kwargs)

    def change_nic(self, index, **fields):
        port = objects.Port.get(self._world.context, self.macs[index])
        port.update(fields)
        port.save()

    def bond(self, standalone=True):
        context = self._world.context
        group = objects.Portgroup(
            context,
            node_id=self.record.id,
            address=self.macs[0].replace('52:54:00', '52:54:01'),
            mode='802.3ad',
            standalone_ports_supported=standalone,
        )
        group.create()
        for index in (-2, -1):
            self.change_nic(index, portgroup_id=group.id)

    def recable(self, index, link):
        self.machine.links[index] = link
        self.change_nic(index, local_link_connection=link)

    def heartbeat(self):
        with self._world.at(self._world.conductor_of(self)):
            context = self._world.context
            with task_manager.acquire(context, self.uuid, shared=True) as task:
                url = f'http://{self.uuid}.invalid'
                task.driver.deploy.heartbeat(task, url, '11.0')
        self._world.run()

    def run_agent(self):
        """Heartbeat for as long as the node is on and that gets it further."""
        for _ in range(5):
            if self.machine.on and self.state in (
                'wait call-back',
                'clean wait',
            ):
                self.heartbeat()

import contextlib
import itertools
import json
import math
import urllib.parse
import uuid

from ironic import objects
from ironic.common import context
from ironic.common import driver_factory
from ironic.common import hash_ring
from ironic.common import rpc
from oslo_config import cfg
import requests

from ironic_neutron_sync.plugin.holds import adoption
from tests.plugin.world import clock
from tests.plugin.world import machine
from tests.plugin.world import neutron
from tests.plugin.world import node as nodes
from tests.plugin.world import ovn
from tests.plugin.world import process as processes

LINK = {'switch_id': '02:00:00:00:00:01', 'port_id': 'Ethernet1'}


class World:
    def __init__(self, image):
        self.context = context.get_admin_context()
        self.clock = clock.Clock()
        self.clock.background = self._read_neutron
        self.neutron = neutron.Neutron(self.clock)
        self.ovn = ovn.Ovn(self.clock, self.neutron)
        self.processes = []
        #: The process whose code is running.
        self.current = None
        self.machines = {}
        self.image = image
        self._numbers = itertools.count(1)

    def start(self, host='one'):
        workers = cfg.CONF.conductor.workers_pool_size
        process = processes.Process(host, self.clock, workers, self.ovn)
        self.processes.append(process)
        self.current = self.current or process
        with self.at(process):
            process.start(self.context)
        hash_ring.HashRingManager.reset()
        return process

    def kill(self, process):
        """All that it had in memory is lost; its registration ages."""
        self.processes.remove(process)
        self.ovn.watches.clear()
        if self.current is process:
            self.current = next(iter(self.processes), None)

    def restart(self):
        host = self.current.host
        self.kill(self.current)
        return self.start(host)

    @contextlib.contextmanager
    def at(self, process):
        previous = self.current
        self._enter(process)
        try:
            yield process
        finally:
            self._enter(previous if previous in self.processes else process)

    def conductor_of(self, node):
        ring = hash_ring.HashRingManager().get_ring('ipmi', '')
        (host,) = ring.get_nodes(node.uuid.encode())
        return next(p for p in self.processes if p.host == host)

    def run(self, seconds=0.0):
        self.clock.advance(seconds, work=self._work)

    def event(self, port_id):
        for process in self.processes:
            process.plugin.hear_event([port_id])

    def enroll(self, state='available', nics=({},), driver_info=(), **fields):
        """``nics`` has each port's fields; ``fields`` are the node's."""
        node_uuid = fields.pop('uuid', str(uuid.uuid4()))
        image = self.image.as_uri()
        node = objects.Node(
            self.context,
            uuid=node_uuid,
            driver='ipmi',
            provision_state=state,
            driver_info={
                'ipmi_address': node_uuid,
                'ipmi_username': 'user',
                'ipmi_password': 'password',
                **{
                    f'{use}_{part}': image
                    for use in ('deploy', 'rescue')
                    for part in ('kernel', 'ramdisk')
                },
                **dict(driver_info),
            },
            instance_info={'kernel': image, 'ramdisk': image}
            | fields.pop('instance_info', {}),
            driver_internal_info={},
            properties={'cpu_arch': 'x86_64'},
            **{'power_state': 'power off', **fields},
        )
        driver_factory.check_and_update_node_interfaces(node)
        node.create()
        macs = [self._add_port(node, nic) for nic in nics]
        box = machine.Machine(node_uuid, self.clock, self.neutron)
        box.on = node.power_state == 'power on'
        self.machines[node_uuid] = box
        return nodes.Node(self, node_uuid, macs, box)

    def ipmitool(self, driver_info, command, *args, **kwargs):
        return self.machines[driver_info['uuid']].ipmitool(command)

    def send(self, request):
        """Answer any HTTP request that is made in this process."""
        url = urllib.parse.urlsplit(request.url)
        name = url.hostname.removesuffix('.invalid')
        server = self.neutron if name == 'neutron' else self.machines[name]
        response = requests.Response()
        response.status_code, body = server.answer(
            request.method,
            url.path,
            urllib.parse.parse_qs(url.query),
            json.loads(request.body or 'null'),
        )
        response._content = b'' if body is None else json.dumps(body).encode()
        response.headers['Content-Type'] = 'application/json'
        response.request, response.url = request, request.url
        return response

    def _add_port(self, node, fields):
        mac = '52:54:00:' + next(self._numbers).to_bytes(3, 'big').hex(':')
        defaults = {
            'pxe_enabled': True,
            'local_link_connection': LINK,
            'extra': {},
        }
        objects.Port(
            self.context, node_id=node.id, address=mac, **defaults | fields
        ).create()
        return mac

    def _enter(self, process):
        self.current = process
        rpc.GLOBAL_MANAGER = process.manager
        if cfg.CONF.host != process.host:
            cfg.CONF.set_override('host', process.host)

    def _read_neutron(self):
        steps = [p.plugin.waiter.step() for p in self.processes]
        return min(steps, default=math.inf)

    def _work(self):
        delay = math.inf
        for process in list(self.processes):
            with self.at(process):
                delay = min(delay, process.run_job(), self._periodic(process))
        return delay

    def _periodic(self, process):
        if process.periodic_due > self.clock.seconds:
            return process.periodic_due - self.clock.seconds
        process.periodic_due = self.clock.seconds + adoption.PERIOD
        process.manager.conductor.touch()
        hash_ring.HashRingManager.reset()
        # Periodic tasks run on Ironic's workers.
        if not process.pool.refusing:
            interface = driver_factory.NetworkInterfaceFactory()[
                'neutron-sync'
            ]
            interface.obj._adopt_parked_nodes(process.manager, self.context)
        return 0

import contextlib
import itertools
import json
import math
import traceback
import urllib.parse
import uuid

from ironic import objects
from ironic.common import context
from ironic.common import driver_factory
from ironic.common import hash_ring
from ironic.common import rpc
from oslo_config import cfg
import requests

from ironic_neutron_sync.plugin import hooks
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.holds import parking
from tests.plugin.world import clock
from tests.plugin.world import machine
from tests.plugin.world import neutron
from tests.plugin.world import node as nodes
from tests.plugin.world import ovn
from tests.plugin.world import process as processes
from tests.plugin.world import switches

LINK = {'switch_id': '02:00:00:00:00:01', 'port_id': 'Ethernet1'}


def _bypass(request):
    frames = [frame for frame, _ in traceback.walk_stack(None)]
    if any(frame.f_code is doors.Door._send.__code__ for frame in frames):
        return []
    for frame in frames:
        driver = getattr(frame.f_locals.get('task'), 'driver', None)
        # A thread of the plugin's may have no task on its stack.
        ours = '.plugin.binding.' in frame.f_globals['__name__']
        if ours or isinstance(
            getattr(driver, 'network', 0), hooks.SyncNetwork
        ):
            return [f'{request.method} {request.url}']
    return []


class World:
    def __init__(self, image):
        self.context = context.get_admin_context()
        self.clock = clock.Clock()
        self.clock.background = self._read_neutron
        self.switches = switches.Switches(self.clock)
        self.neutron = neutron.Neutron(self.clock, self.switches)
        self.ovn = ovn.Ovn(self.clock, self.neutron)
        self.processes = []
        #: The process whose code is running.
        self.current = None
        self.machines = {}
        #: The writes for a gated node that did not pass the door.
        self.bypasses = []
        self.image = image
        #: Answers a request to ``[deploy]http_url``.
        self.web_server = lambda name: machine.fetch(name, self.clock)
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

    def run_with_timeouts(self, seconds):
        """Also run Ironic's own checks of waiting nodes, once a minute."""
        while seconds > 0:
            self.run(min(60, seconds))
            seconds -= 60
            for process in self.processes:
                with self.at(process):
                    process.check_timeouts(self.context)
            self.run()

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
                'ipmi_address': '127.0.0.1',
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
        ports = [self._add_port(node, nic) for nic in nics]
        macs = [port.address for port in ports]
        box = machine.Machine(node_uuid, self.clock, self.neutron)
        box.links = [port.local_link_connection for port in ports]
        box.on = node.power_state == 'power on'
        self.machines[node_uuid] = box
        return nodes.Node(self, node_uuid, macs, box)

    def ipmitool(self, driver_info, command, *args, **kwargs):
        return self.machines[driver_info['uuid']].ipmitool(command)

    def send(self, request, timeout=None, **_):
        """Answer any HTTP request that is made in this process."""
        self.neutron.caller.timeout = timeout
        if request.url.startswith(neutron.URL) and request.method != 'GET':
            self.bypasses += _bypass(request)
        url = urllib.parse.urlsplit(request.url)
        name = url.hostname.removesuffix('.invalid')
        response = requests.Response()
        if name == 'boot':
            response._content = self.web_server(url.path.lstrip('/'))
            response.status_code = 404 if response._content is None else 200
            return response
        server = self.neutron if name == 'neutron' else self.machines[name]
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
        number = next(self._numbers)
        mac = '52:54:00:' + number.to_bytes(3, 'big').hex(':')
        defaults = {
            'pxe_enabled': True,
            'local_link_connection': LINK | {'port_id': f'Ethernet{number}'},
            'extra': {},
        }
        port = objects.Port(
            self.context, node_id=node.id, address=mac, **defaults | fields
        )
        port.create()
        return port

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
        process.periodic_due = self.clock.seconds + parking.PERIOD
        process.manager.conductor.touch()
        hash_ring.HashRingManager.reset()
        # Periodic tasks run on Ironic's workers.
        if not process.pool.refusing:
            interface = driver_factory.NetworkInterfaceFactory()[
                'neutron-sync'
            ]
            interface.obj._adopt_parked_nodes(process.manager, self.context)
        return 0

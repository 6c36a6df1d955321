"""One server: its BMC, its agent, and what it met each time it booted."""

import dataclasses
import os
import pathlib

from oslo_config import cfg

from ironic_neutron_sync.lab.hardware import commands


@dataclasses.dataclass
class Boot:
    at: float
    #: The network and status of each port that was bound to the node.
    ports: list
    #: The network that the switch had each NIC on.
    vlans: list


def fetch(name, clock):
    """What the web server answers, with a read at the world's time."""
    path = pathlib.Path(cfg.CONF.deploy.http_root, name)
    if not path.exists():
        return None
    content = path.read_bytes()
    os.utime(path, (clock.now().timestamp(), path.stat().st_mtime))
    return content


class Machine:
    def __init__(self, uuid, clock, neutron):
        self._uuid, self._clock, self._neutron = uuid, clock, neutron
        self.on = False
        #: Where each NIC is cabled to.
        self.links = []
        self.boots = []
        self.ipmi_commands = []
        self.before_command = lambda command: None
        #: The steps that the agent has been told to run.
        self.steps = []
        self._results = []
        #: Seconds from a power-on to the request for the boot script.
        self.self_test = 0
        #: Whether that request gets through.
        self.reaches_server = lambda: True
        #: It has fetched its script since the last power-on.
        self.fetched = False

    @property
    def vlans(self):
        return [self._neutron.vlan(link) for link in self.links]

    def switch_on(self):
        ports = self._neutron.bound_to(self._uuid)
        found = [(port['network'], port['status']) for port in ports]
        self.boots.append(Boot(self._clock.seconds, found, self.vlans))
        self.on, self._results, self.fetched = True, [], False
        boot = self.boots[-1]

        def ask_for_script():
            if self.on and boot is self.boots[-1] and self.reaches_server():
                script = fetch(f'{self._uuid}/config', self._clock)
                self.fetched = script is not None

        if self.self_test:
            self._clock.later(self.self_test, ask_for_script)
        else:
            ask_for_script()

    def ipmitool(self, command):
        self.ipmi_commands.append(command)
        self.before_command(command)
        if command in ('power on', 'power reset'):
            self.switch_on()
        elif command in ('power off', 'power soft'):
            self.on = False
        return f'Chassis Power is {"on" if self.on else "off"}\n', ''

    def answer(self, method, path, query, body):
        if method == 'GET':
            return 200, {'commands': self._results}
        if step := commands.step_name(body['params']):
            self.steps.append(step)
        if body['name'] == 'standby.power_off':
            self.on = False
        self._results.append(commands.run(body['name'], body['params']))
        return 200, self._results[-1]

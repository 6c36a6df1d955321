"""One boot of the simulated ironic-python-agent."""

from collections.abc import Mapping
import logging
import re
import threading
import time
from typing import Any

import requests

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import commands
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.services import site

LOG = logging.getLogger(__name__)

# Ironic keeps the node locked for a second after a power change.
_BOOT_SECONDS = 1.0
# Ironic is called soon after something has happened, then ever more rarely.
_SHORTEST_PAUSE = 0.15
_LONGEST_PAUSE = 5.0
_LAST_COMMANDS = ('power_off', 'lockdown', 'finalize_rescue')
_AGENT_IS_DEFAULT = re.compile(
    r'^(goto |default |set default=)deploy$', re.MULTILINE
)


def is_booted_by(script: str) -> bool:
    return bool(_AGENT_IS_DEFAULT.search(script))


class Ramdisk:
    def __init__(
        self,
        host: machine.Machine,
        log: journal.Journal,
        ironic_url: str,
        own_url: str,
    ) -> None:
        self.commands: list[dict[str, Any]] = []
        self.running = True
        self._host = host
        self._journal = log
        self._ironic_url = ironic_url
        self._own_url = own_url
        self._inspecting = 'ipa-inspection-callback-url' in host.boot_script
        self._token: str | None = None
        self._news = threading.Event()
        self._session = site.http_session()
        self._session.headers['X-OpenStack-Ironic-API-Version'] = '1.84'

    def run(self) -> None:
        time.sleep(_BOOT_SECONDS)
        pause = _SHORTEST_PAUSE
        with self._session:
            while self.running:
                if self._host.agent_paused:
                    pause = _SHORTEST_PAUSE
                else:
                    self._call_ironic()
                pause = min(pause * 1.4, _LONGEST_PAUSE)
                if self._news.wait(pause):
                    self._await_last_command()
                    pause = _SHORTEST_PAUSE

    def halt(self) -> None:
        self.running = False
        self._news.set()

    def execute(self, name: str, params: Mapping[str, Any]) -> dict[str, Any]:
        done = commands.run(name, params)
        command = done['command_name']
        self.commands.append(done)
        self._record(command, commands.step_name(params))
        self._news.set()
        if command in _LAST_COMMANDS:
            self.halt()
        if command == 'power_off':
            self._host.set_power('off')
        return done

    def _await_last_command(self) -> None:
        # Ironic ignores heartbeats while it is still sending commands.
        self._news.clear()
        while self._news.wait(_SHORTEST_PAUSE):
            self._news.clear()

    def _call_ironic(self) -> None:
        try:
            if self._inspecting:
                self._inspect()
            elif not self._token:
                self._look_up()
            if self._token:
                self._heartbeat()
        except requests.RequestException as error:
            LOG.info('Node %s will try again: %s', self._host.node, error)

    def _inspect(self) -> None:
        answer = self._request(
            'POST',
            f'continue_inspection?node_uuid={self._host.node}',
            {'inventory': commands.inventory(self._host.macs)},
        )
        self._inspecting = False
        self._record('inspect')
        self._take_token(answer)

    def _look_up(self) -> None:
        answer = self._request('GET', f'lookup?node_uuid={self._host.node}')
        self._take_token(answer)
        if self._token:
            self._record('lookup')

    def _take_token(self, answer: requests.Response) -> None:
        token = answer.json()['config']['agent_token']
        # Ironic masks a token that it has handed out before.
        self._token = None if token == '******' else token

    def _heartbeat(self) -> None:
        body = {
            'callback_url': f'{self._own_url}/agents/{self._host.node}',
            'agent_token': self._token,
            'agent_version': '11.0.0',
        }
        self._request('POST', f'heartbeat/{self._host.node}', body)

    def _request(
        self, method: str, path: str, body: object = None
    ) -> requests.Response:
        answer = self._session.request(
            method, f'{self._ironic_url}/v1/{path}', json=body, timeout=120
        )
        answer.raise_for_status()
        return answer

    def _record(self, command: str, step: str | None = None) -> None:
        self._journal.write(
            'agent', node=self._host.node, command=command, step=step
        )

"""Adding Neutron's RPC server and DHCP agent to a running lab."""

from collections.abc import Collection, Iterator, Mapping
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from typing import Any

import kombu
import psutil

from ironic_neutron_sync.lab import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import ini
from tests.lab import programs

#: What the lab's Settings need for this tier.
NEUTRON_OPTIONS: settings.Options = {
    'DEFAULT': {
        'dhcp_agent_notification': True,
        'network_auto_schedule': False,
        'rpc_workers': 1,
        # An agent that a test pauses keeps its networks.
        'allow_automatic_dhcp_failover': False,
    }
}

_AGENT = 'neutron-dhcp-agent'
_IN_AGENT = 'tests.lab.dhcp.in_agent'
# 2.90 crashes on the first reload after it has answered a client.
_OLDEST_DNSMASQ = (2, 91)

# The agent's namespaces and its daemons exist only in these mount and PID
# namespaces, so the kernel removes them all when the agent ends.
_CONTAINED = ('--mount', '--pid', '--fork', '--kill-child')
_ENTER = """
set -e
mkdir -p /run/netns
mount -t tmpfs lab /run/netns
ip netns attach clients "$CLIENTS_PID"
mount -t proc proc /proc
"$@"
"""


def check() -> None:
    """Raise a LabError that names all that this tier lacks here."""
    missing = []
    for need in (_root, _namespaces, _ip, _ethtool, _dnsmasq, _dhcp_release):
        try:
            need()
        except waiting.LabError as error:
            missing.append(str(error))
    if missing:
        raise waiting.LabError(
            f'The DHCP tier cannot start. {" ".join(missing)}'
        )


def _root() -> None:
    if os.geteuid():
        raise waiting.LabError('It needs root.')


def _namespaces() -> None:
    unshare = programs.find('unshare', 'util-linux')
    trial = subprocess.run(
        [unshare, *_CONTAINED, '--net', 'true'], capture_output=True, text=True
    )
    if trial.returncode:
        raise waiting.LabError(
            f'It cannot make namespaces ({trial.stderr.strip()}).'
        )


def _ip() -> None:
    programs.find('ip', 'iproute2')


def _ethtool() -> None:
    programs.find('ethtool', 'ethtool')


def _dhcp_release() -> None:
    # Without it an old lease stays, and blocks the next port with its address.
    programs.find('dhcp_release', 'dnsmasq-utils')


def _dnsmasq() -> None:
    advice = 'It needs dnsmasq 2.91 or later: run .ci/install-dnsmasq.'
    try:
        banner = subprocess.check_output(['dnsmasq', '--version'], text=True)
    except (OSError, subprocess.CalledProcessError):
        raise waiting.LabError(f'No dnsmasq is on PATH. {advice}') from None
    version = re.findall(r'\d+', banner)[:2]
    if tuple(map(int, version)) < _OLDEST_DNSMASQ:
        raise waiting.LabError(f'dnsmasq is {".".join(version)}. {advice}')


def start(
    lab: labs.Lab, networks: Mapping[str, str], reload_delay: float
) -> None:
    """Serve DHCP on networks, given as ids by name, until the lab ends.

    Each boot on one of them is then journalled as a ``dhcp`` record.
    """
    firmware = lab.site.service(
        'firmware',
        *('unshare', '--net', sys.executable),
        *('-m', 'tests.lab.dhcp.firmware', json.dumps(networks)),
        # Until then the process may still be in our own namespace.
        ready=lambda: 'Ready' in firmware.output(),
    )
    firmware.start()
    start_agent(lab, networks, firmware.pid, reload_delay)


def start_agent(
    lab: labs.Lab,
    networks: Mapping[str, str],
    clients: int | None,
    reload_delay: float = 0,
) -> None:
    """Serve DHCP on wires into the network namespace of a process."""
    # Neutron would hand the agent any other network at its first port.
    for subnet in lab.cloud.network.subnets():
        if subnet.network_id not in networks.values():
            lab.cloud.network.update_subnet(subnet, is_dhcp_enabled=False)
    lab.site.service(
        'neutron-rpc',
        *_python(lab, 'neutron.cmd.server', 'main_rpc'),
        '--config-file',
        lab.neutron_conf.path,
        ready=lambda: _serves_rpc(lab),
    ).start()
    lab.site.service(
        _AGENT,
        *('unshare', *_CONTAINED, 'sh', '-c', _ENTER, 'sh'),
        *_python(lab, 'neutron.cmd.agents.dhcp', 'main'),
        '--config-file',
        _agent_config(lab).path,
        ready=lambda: bool(_agents(lab)),
        CLIENTS_PID=str(clients),
        LAB_RELOAD_DELAY=str(reload_delay),
    ).start()
    _schedule(lab, networks.values())


def await_known(lab: labs.Lab, network: str, mac: str) -> None:
    """Until the agent has given dnsmasq a MAC, on a network given by name."""
    hosts = lab.site.root / 'dhcp-agent/dhcp' / lab.networks[network] / 'host'
    lab.wait_until(lambda: mac in hosts.read_text(), f'dnsmasq to know {mac}')


@contextlib.contextmanager
def agent_paused(lab: labs.Lab) -> Iterator[None]:
    """Stop the agent's processes, while dnsmasq goes on answering.

    The agent leaves its service's process group, so freeze() would miss it.
    """
    service = psutil.Process(lab.site.services[_AGENT].pid)
    with contextlib.ExitStack() as undo:
        for process in service.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() != 'dnsmasq':
                    process.suspend()
                    undo.callback(_resume, process)
        yield


def _resume(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process.resume()


def _python(lab: labs.Lab, module: str, function: str) -> tuple[str, ...]:
    code = f'from {module} import {function}; {function}()'
    return lab.settings.neutron_python, '-c', code


def _serves_rpc(lab: labs.Lab) -> bool:
    """A call before its queue exists is lost, and costs the agent a minute."""
    url = lab.neutron_conf.options['DEFAULT']['transport_url']
    with kombu.Connection(url.replace('rabbit:', 'amqp:')) as broker:
        try:
            for queue in ('q-plugin', 'q-reports-plugin'):
                broker.default_channel.queue_declare(queue, passive=True)
        except broker.channel_errors + broker.connection_errors:
            return False
    return True


def _agents(lab: labs.Lab) -> list[Any]:
    return list(lab.cloud.network.agents(agent_type='DHCP agent'))


def _schedule(lab: labs.Lab, networks: Collection[str]) -> None:
    (agent,) = _agents(lab)
    for network in networks:
        lab.cloud.network.add_dhcp_agent_to_network(agent, network)
    state = lab.site.directory('dhcp-agent') / 'dhcp'
    lab.wait_until(
        lambda: all((state / each / 'pid').exists() for each in networks),
        'dnsmasq to start',
    )


def _agent_config(lab: labs.Lab) -> ini.ConfigFile:
    state = lab.site.directory('dhcp-agent')
    dnsmasq = state / 'dnsmasq.conf'
    # As "nobody" it could not reread its files in the lab's directory.
    dnsmasq.write_text('user=root\n')
    transport = lab.neutron_conf.options['DEFAULT']['transport_url']
    # Neutron runs privsep-helper, which is installed beside its Python.
    scripts = os.path.dirname(lab.settings.neutron_python)
    path = shlex.quote(f'PATH={scripts}{os.pathsep}{os.environ["PATH"]}')
    return ini.ConfigFile(
        state / 'agent.conf',
        {
            'DEFAULT': {
                'host': 'lab-dhcp',
                'state_path': state,
                'transport_url': transport,
                'dhcp_driver': f'{_IN_AGENT}.SlowDnsmasq',
                'interface_driver': f'{_IN_AGENT}.VethDriver',
                'dnsmasq_config_file': dnsmasq,
                'dnsmasq_base_log_dir': lab.site.logs,
            },
            'agent': {'root_helper': f'env {path}'},
            'oslo_concurrency': {'lock_path': state},
        },
    )

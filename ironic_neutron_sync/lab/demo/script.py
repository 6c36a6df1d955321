"""Run the demo's six deploys on a lab."""

from collections.abc import Callable, Sequence
import dataclasses
import functools
import time

import openstack.connection

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import lab
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.demo import story
from ironic_neutron_sync.lab.demo import timeline
from ironic_neutron_sync.lab.hardware import nodes
from ironic_neutron_sync.model import boot_summary

SETTINGS = settings.LabSettings(
    switch_delay=2.5,
    ironic={
        # Turn off the pauses between IPMI commands, or the deploys would take
        # minutes. The page says so.
        **settings.UNPACED,
        # The lab shortens this, and stock Ironic should be seen as it ships.
        'agent': {'neutron_agent_status_retry_interval': None},
    },
)

_TIMEOUT = 300

#: Given a connection, a node and a width, the lines of ``explain``.
Explain = Callable[[openstack.connection.Connection, str, int], Sequence[str]]


def play(
    show: Callable[..., None],
    explain: Explain,
) -> story.Story:
    """``show`` is given a stage, and at times a detail of it."""
    with lab.Lab(SETTINGS, show) as running:
        show('Enrolling five machines')
        node = running.enroll(4, network_interface='neutron')
        flaky = running.enroll(1, deploy_interface='ramdisk')
        running.switch.flake(flaky, 'raise')
        miswired = running.enroll(1)
        running.switch.set(miswired, 'refuse')
        unlucky = [_unlucky(running, n) for n in ('neutron', 'neutron-sync')]
        deploy = functools.partial(_deploy, running, show)
        (stock,) = deploy(
            'Deploying with stock neutron: 10 s a port, about a minute', node
        )
        show('Undeploying, and changing the network interface')
        node.undeploy()
        running.cloud.baremetal.update_node(
            node.id, network_interface='neutron-sync'
        )
        (ours,) = deploy('Deploying the same node with neutron-sync', node)
        (mended,) = deploy('Deploying a node whose switch fails once', flaky)
        mended = dataclasses.replace(mended, notes=_repairs(flaky))
        lost, recovered = deploy(
            'Deploying two nodes that lose their first boot', *unlucky
        )
        recovered = dataclasses.replace(recovered, notes=_boots(unlucky[1]))
        (broken,) = deploy('Deploying a node that cannot be bound', miswired)
        show('Explaining that failure')
        lines = explain(running.cloud, miswired.name, timeline.WIDTH - 2)
        show('Stopping the lab')
    explained = story.Explanation(miswired.name, miswired.links[0], lines)
    return story.Story(
        SETTINGS.switch_delay,
        stock,
        ours,
        mended,
        broken,
        explained,
        lost,
        recovered,
    )


def _unlucky(running: lab.Lab, interface: str) -> nodes.LabNode:
    node = running.enroll(
        1,
        network_interface=interface,
        deploy_interface='ramdisk',
        driver_info={'neutron_sync_boot_timeout': story.BOOT_TIMEOUT},
    )
    running.machine(node).lose_boots(1)
    return node


def _boots(node: nodes.LabNode) -> list[str]:
    entries = (boot_summary.parse(entry['event']) for entry in node.history())
    return [boot_summary.sentence(entry) for entry in entries if entry]


def _repairs(node: nodes.LabNode) -> list[str]:
    events = (entry['event'] for entry in node.history())
    return [event for event in events if 'Binding it again' in event]


def _deploy(
    running: lab.Lab,
    show: Callable[..., None],
    stage: str,
    *together: nodes.LabNode,
) -> list[story.Deploy]:
    show(stage)
    requested = {}
    for node in together:
        node.attach_vif()
    for node in together:
        requested[node] = time.time()
        node.start_deploy()
    news = functools.partial(show, stage)
    return [_follow(running, news, *each) for each in requested.items()]


def _follow(
    running: lab.Lab,
    show: Callable[[str], None],
    node: nodes.LabNode,
    requested: float,
) -> story.Deploy:
    records = functools.partial(
        running.journal.records, node=node, since=requested
    )

    def ended() -> bool:
        show(_news(records('bind', 'port', 'power', 'agent')))
        now = running.cloud.baremetal.get_node(
            node.id, fields=['provision_state', 'reservation']
        )
        at_rest = now.provision_state in ('active', 'deploy failed')
        return at_rest and not now.reservation

    node.wait_until(ended, 'the deploy to end', timeout=_TIMEOUT)
    end = node.get()
    return story.read(
        records(), requested, end.provision_state, end.last_error
    )


def _news(records: list[journal.LabRecord]) -> str:
    if not records:
        return ''
    last = records[-1]
    if last.kind == 'power':
        return f'the machine is powered {last["state"]}'
    if last.kind == 'agent':
        return f'the agent runs {last["step"] or last["command"]}'
    links = ', '.join(last['links']) or 'no switch'
    return f'the {last["network"]} port on {links} is {last["status"]}'

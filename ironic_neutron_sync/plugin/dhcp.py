"""The DHCP options that boot ports are created with.

Neutron holds a new port DOWN until its DHCP agents have served it, but gives
no sign when options are changed later. So ACTIVE proves that the boot file is
served only if the request that created the port carried it.
"""

from collections.abc import Collection
import dataclasses
from typing import Any
import weakref

from ironic.common import dhcp_factory
from ironic.common import pxe_utils
from ironic.dhcp import neutron as neutron_dhcp
from ironic.drivers.modules import pxe_base
from oslo_config import cfg

from ironic_neutron_sync import client
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import telemetry

Options = list[dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class _Sent:
    port_ids: frozenset[str]
    families: frozenset[int]
    options: frozenset[tuple[str, str, int]]


_sent: weakref.WeakKeyDictionary[Any, _Sent] = weakref.WeakKeyDictionary()


def boot_options(
    task: Any, phase: stored.Phase, neutron: client.Client, network: str
) -> Options:
    """What the boot interface is going to write, if that can be known."""
    boot = task.driver.boot
    provider = dhcp_factory.DHCPFactory().provider
    if not (
        isinstance(boot, pxe_base.PXEBaseMixin)
        and isinstance(provider, neutron_dhcp.NeutronDHCPApi)
        and (cfg.CONF.agent.manage_agent_boot or phase == 'inspection')
    ):
        return []
    subnets = neutron.request(
        'GET',
        '/subnets',
        params={'network_id': network, 'fields': 'ip_version'},
    )['subnets']
    return [
        option
        for family in sorted({subnet['ip_version'] for subnet in subnets})
        for option in pxe_utils.dhcp_options_for_instance(
            task,
            ipxe_enabled=boot.ipxe_enabled,
            ip_version=family,
            http_boot_enabled=boot.http_boot_enabled,
        )
    ]


def remember(task: Any, port_ids: Collection[str], options: Options) -> None:
    _sent.pop(task, None)
    if options:
        sent = _comparable(options)
        families = frozenset(family for _, _, family in sent)
        _sent[task] = _Sent(frozenset(port_ids), families, sent)


def up_to_date(task: Any, options: Options) -> Collection[str]:
    """The ports that already have the options about to be written."""
    sent = _sent.get(task)
    if sent is None:
        return ()
    wanted = {o for o in _comparable(options) if o[2] in sent.families}
    if wanted <= sent.options:
        return sent.port_ids
    del _sent[task]
    telemetry.note(
        task.node,
        'DHCP readiness is not proven: the boot interface wrote other DHCP '
        'options than the ports were created with. If the node fails to '
        'boot, set [neutron]port_setup_delay.',
    )
    return ()


def _comparable(options: Options) -> frozenset[tuple[str, str, int]]:
    return frozenset(
        (o['opt_name'], o['opt_value'], o.get('ip_version', 4))
        for o in options
    )

"""Create and remove the ports that put a node on a boot network."""

from collections.abc import Iterable
import contextlib
import functools
import ipaddress
import time
from typing import Any

from ironic.common import exception
from ironic.common import neutron
from openstack.network.v2 import port as sdk_port
from oslo_config import cfg

from ironic_neutron_sync import client
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import boot_request
from ironic_neutron_sync.plugin import dhcp
from ironic_neutron_sync.plugin import fanout
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import waits

# How long to look out for a port whose request got no answer.
_STRAY_WINDOW = 30.0
_STRAY_PAUSE = 0.5
_CLEAN_UP_TIMEOUT = 30.0
# Unless [neutron]timeout is set. A driver may work on the switch meanwhile.
_CREATE_TIMEOUT = 600.0


def create(
    task: Any,
    phase: stored.Phase,
    network: str,
    security_groups: list[str],
    skip: frozenset[rules.Cause],
) -> tuple[dict[str, str], list[rules.Expectation]]:
    """Return Neutron's port for each of Ironic's, and what to wait for.

    As in stock Ironic, a NIC that gets no port is left out. If that leaves
    none to boot from, no port remains and NetworkError is raised.
    """
    neutron.rollback_ports(task, network)
    if security_groups:
        with _stock_client(task) as stock:
            seams.verify_security_groups(security_groups, stock)
    wanted, bootable = _choose_nics(task)
    api = runtime.neutron(cfg.CONF.neutron.timeout or _CREATE_TIMEOUT)
    try:
        options = dhcp.boot_options(task, phase, api, network)
    except client.RequestFailed as exc:
        raise exception.NetworkError(
            f'The {phase} network could not be read from Neutron: {exc}'
        ) from None
    usable = [n for n in wanted if neutron.validate_port_info(task.node, n)]
    bodies = [
        boot_request.body(task, nic, network, security_groups, options)
        for nic in usable
    ]
    outcomes = fanout.each(task, functools.partial(_post, task, api), bodies)
    reasons = {n.uuid: 'no valid local_link_connection' for n in wanted}
    vifs = {}
    for nic, outcome in zip(usable, outcomes, strict=True):
        if error := outcome.exception():
            reasons[nic.uuid] = explain.plain(error, 300)
        else:
            vifs[nic.uuid] = outcome.result()
    _account(task, phase, wanted, bootable, vifs, reasons)
    dhcp.remember(task, vifs.values(), options)
    _record(task, phase, vifs)
    return vifs, [
        nics.expect(
            task,
            nic,
            vifs[nic.uuid],
            nics.binding_host(task, nic),
            rules.Need.ANY if nic.uuid in bootable else rules.Need.OPTIONAL,
            skip,
        )
        for nic in usable
        if nic.uuid in vifs
    ]


def recorded(task: Any, phase: stored.Phase) -> list[str]:
    """The ids of the ports that the node has for a phase."""
    found = (nic.internal_info.get(phase.vif_key) for nic in task.ports)
    return [port_id for port_id in found if port_id]


def discard(task: Any, phase: stored.Phase, error: Exception) -> None:
    """Remove the ports of a boot that will not happen, if Neutron lets us."""
    if waits.neutron_is_down(error):
        return
    if _delete_all(task, recorded(task, phase)):
        for nic in task.ports:
            info = nic.internal_info
            if info.pop(phase.vif_key, None):
                nic.internal_info = info
                nic.save()


def _choose_nics(task: Any) -> tuple[list[Any], set[str]]:
    """The NICs that get a port, and the UUIDs of those to boot from."""
    by_pxe = nics.boots_by_pxe(task)
    # Only these are given an address.
    addressed = [nic for nic in task.ports if nic.pxe_enabled]
    wanted = addressed
    if cfg.CONF.neutron.add_all_ports or not by_pxe:
        wanted = list(task.ports)
    # Virtual media can bring its own addresses in network_data.
    bootable = addressed if addressed or by_pxe else wanted
    if not bootable:
        kind = 'PXE-enabled ports' if by_pxe else 'ports'
        raise exception.NetworkError(
            f'Node {task.node.uuid} has no {kind} to boot from.'
        )
    return wanted, {nic.uuid for nic in bootable}


def _account(
    task: Any,
    phase: stored.Phase,
    wanted: list[Any],
    bootable: set[str],
    vifs: dict[str, str],
    reasons: dict[str, str],
) -> None:
    missing = [
        f'{nics.label(task, nic)} ({reasons[nic.uuid]})'
        for nic in wanted
        if nic.uuid not in vifs
    ]
    text = f'No {phase} port could be created for {explain.listing(missing)}.'
    if bootable.isdisjoint(vifs):
        _delete_all(task, vifs.values())
        raise exception.NetworkError(text)
    if missing:
        telemetry.note(task.node, f'{text} Going on with the others.')


def _record(task: Any, phase: stored.Phase, vifs: dict[str, str]) -> None:
    for nic in task.ports:
        if nic.uuid in vifs:
            nic.internal_info = {
                **nic.internal_info,
                phase.vif_key: vifs[nic.uuid],
            }
            nic.save()


def _post(task: Any, api: client.Client, body: dict[str, Any]) -> str:
    if body['binding:vnic_type'] == neutron.VNIC_SMARTNIC:
        with _stock_client(task) as stock:
            neutron.wait_for_host_agent(stock, body['binding:host_id'])
    try:
        port = api.request(
            'POST',
            '/ports',
            json={'port': body},
            global_request_id=task.context.global_id,
            connect_retries=0,
        )['port']
        _add_ipv6_addresses(task, port)
    except Exception as exc:
        late = isinstance(exc, client.RequestFailed) and exc.in_doubt
        _delete_stray(body, _STRAY_WINDOW if late else 0)
        raise
    return str(port['id'])


def _add_ipv6_addresses(task: Any, port: dict[str, Any]) -> None:
    if cfg.CONF.neutron.dhcpv6_stateful_address_count > 1 and any(
        ipaddress.ip_address(ip['ip_address']).version == 6
        for ip in port['fixed_ips']
    ):
        with _stock_client(task) as stock:
            seams.add_ipv6_addresses(
                task.context, sdk_port.Port.existing(**port), stock
            )


def _delete_stray(body: dict[str, Any], window: float) -> None:
    """Remove the port that a failed request made, or makes after all."""
    api = runtime.neutron(_CLEAN_UP_TIMEOUT)
    query = {k: body[k] for k in ('network_id', 'mac_address', 'device_id')}
    give_up = time.monotonic() + window
    while True:
        with contextlib.suppress(client.RequestFailed):
            for port in api.request('GET', '/ports', params=query)['ports']:
                _delete(port['id'])
                return
        if time.monotonic() >= give_up:
            return
        time.sleep(_STRAY_PAUSE)


def _delete_all(task: Any, port_ids: Iterable[str]) -> bool:
    ids = list(port_ids)
    outcomes = fanout.each(task, _delete, ids)
    left = [
        f'{port_id} ({outcome.exception()})'
        for port_id, outcome in zip(ids, outcomes, strict=True)
        if outcome.exception()
    ]
    if left:
        telemetry.note(
            task.node,
            f'Neutron did not delete port {explain.listing(left)}. The next '
            'operation on this network tries again.',
        )
    return not left


def _delete(port_id: str) -> None:
    try:
        runtime.neutron(_CLEAN_UP_TIMEOUT).request(
            'DELETE', f'/ports/{port_id}'
        )
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise


def _stock_client(task: Any) -> contextlib.AbstractContextManager[Any]:
    stock = neutron.get_client(context=task.context, auth_from_config=True)
    # Ironic 32 and 35 hand out the SDK's bare proxy, which cannot be closed.
    if hasattr(stock, 'close'):
        return contextlib.closing(stock)
    return contextlib.nullcontext(stock)

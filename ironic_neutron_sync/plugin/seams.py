"""Every patch of Ironic, and every use of a private name in it.

A patch changes nothing for a node that uses a stock network interface.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent import futures
import contextlib
import contextvars
import copy
import functools
import inspect
from typing import Any

from ironic.common import driver_factory
from ironic.common import neutron
from ironic.conductor import base_manager
from ironic.conductor import rpc_service
from ironic.conductor import rpcapi
from ironic.conductor import steps
from ironic.dhcp import neutron as neutron_dhcp

from ironic_neutron_sync import releases

_MANAGER = base_manager.BaseConductorManager
_DHCP = neutron_dhcp.NeutronDHCPApi

#: Owner, name, and the parameters that are passed by name.
NEEDED: tuple[tuple[Any, str, set[str]], ...] = (
    (steps, 'DEPLOYING_INTERFACE_PRIORITY', set()),
    (neutron, 'validate_port_info', {'node', 'port'}),
    (neutron, 'wait_for_port_status', set()),
    (neutron, '_verify_security_groups', set()),
    (neutron, '_add_ip_addresses_for_ipv6_stateful', set()),
    (_DHCP, 'update_dhcp_opts', {'task', 'options', 'vifs'}),
    (_DHCP, 'update_port_dhcp_opts', set()),
    (_MANAGER, '_spawn_worker', {'_allow_reserved_pool'}),
    (_MANAGER, '_mapped_to_this_conductor', set()),
    (rpc_service, 'DRAIN', set()),
    (rpcapi.ConductorAPI, '_prepare_call', {'topic', 'version'}),
    (rpcapi.ConductorAPI, 'object_class_action_versions', set()),
)

_stock_wait_off = contextvars.ContextVar('stock_wait_off', default=False)


def verify() -> None:
    """Refuse to start on an Ironic that lacks something used here."""
    missing = [
        f'{owner.__name__}.{name}'
        for owner, name, parameters in NEEDED
        if not _offers(owner, name, parameters)
    ]
    if '_shutdown' not in _MANAGER.__init__.__code__.co_names:
        missing.append('BaseConductorManager._shutdown')
    if missing:
        raise releases.UnsupportedIronic(
            'ironic-neutron-sync cannot run on this Ironic, in which these '
            f'are missing or changed: {", ".join(missing)}. Use an unpatched '
            'Ironic, or take the plugin out of ironic.conf.'
        )


def _offers(owner: Any, name: str, parameters: set[str]) -> bool:
    if getattr(owner, name, None) is None:
        return False
    return not parameters or parameters <= set(
        inspect.signature(getattr(owner, name)).parameters
    )


def support_wherever(parent: type, ours: type) -> None:
    """Let each hardware type that supports ``parent`` take ``ours``.

    Ironic matches interfaces by exact class. Ours comes last, so that no
    hardware type's default changes.
    """

    def extend(stock: Any) -> property:
        def supported(hardware: Any) -> list[type]:
            found = list(stock.__get__(hardware))
            wanted = parent in found and ours not in found
            return [*found, ours] if wanted else found

        return property(supported)

    for hardware in driver_factory.hardware_types().values():
        stock = inspect.getattr_static(
            hardware, 'supported_network_interfaces'
        )
        if not isinstance(stock, property):
            stock = property(lambda _, fixed=stock: fixed)  # type: ignore[misc]
        type(hardware).supported_network_interfaces = extend(stock)


def collect_network_deploy_steps() -> None:
    """Ironic asks only the interfaces in this table for deploy steps.

    The highest rank puts a gate ahead of a step of equal priority.
    """
    ranks = steps.DEPLOYING_INTERFACE_PRIORITY
    ranks.setdefault('network', max(ranks.values()) + 1)


@functools.cache
def validate_ports_as_neutron(name: str) -> None:
    """Ironic skips NICs with no link only under the name ``neutron``."""
    stock = neutron.validate_port_info

    class AsNeutron:
        def __init__(self, node: Any) -> None:
            self._node = node

        def __getattr__(self, attribute: str) -> Any:
            return getattr(self._node, attribute)

        def get_interface(self, kind: str) -> Any:
            found = self._node.get_interface(kind)
            return 'neutron' if found == name else found

    @functools.wraps(stock)
    def validate_port_info(node: Any, port: Any) -> Any:
        return stock(AsNeutron(node), port)

    neutron.validate_port_info = validate_port_info


@functools.cache
def make_stock_wait_optional() -> None:
    """Prepare ``stock_wait_off``.

    Under our names Ironic still polls, one port every ten seconds, for smart
    NICs and for ``fail_on_binding_failure=true``.
    """
    stock = neutron.wait_for_port_status

    @functools.wraps(stock)
    def wait_for_port_status(*args: Any, **kwargs: Any) -> Any:
        return True if _stock_wait_off.get() else stock(*args, **kwargs)

    neutron.wait_for_port_status = wait_for_port_status


@contextlib.contextmanager
def stock_wait_off() -> Iterator[None]:
    """Have Ironic bind without waiting, on this thread."""
    token = _stock_wait_off.set(True)
    try:
        yield
    finally:
        _stock_wait_off.reset(token)


@functools.cache
def review_dhcp_updates(
    up_to_date: Callable[[Any, Any], Collection[str]],
) -> None:
    """Ask ``up_to_date(task, options)`` which ports need no DHCP update.

    Nothing else tells a network interface what the boot interface writes.
    And a needless PUT makes networking-generic-switch redo its work.
    """
    stock = _DHCP.update_dhcp_opts

    @functools.wraps(stock)
    def update_dhcp_opts(
        self: Any, task: Any, options: Any, vifs: Any = None
    ) -> Any:
        if done := up_to_date(task, options):
            update = self.update_port_dhcp_opts
            self = copy.copy(self)
            self.update_port_dhcp_opts = lambda port_id, *args, **kwargs: (
                None if port_id in done else update(port_id, *args, **kwargs)
            )
        return stock(self, task, options, vifs)

    _DHCP.update_dhcp_opts = update_dhcp_opts


def verify_security_groups(groups: list[str], client: Any) -> None:
    """Ironic's own check, for its own error message."""
    neutron._verify_security_groups(groups, client)


def add_ipv6_addresses(context: Any, port: Any, client: Any) -> None:
    """Ironic's extra addresses for chain loading over stateful DHCPv6."""
    neutron._add_ip_addresses_for_ipv6_stateful(context, port, client)


def profile_extras(port: Any) -> dict[str, str]:
    """What this release puts in a boot port's profile, besides the link."""
    if releases.installed() > 32:
        physnet = port.physical_network
        return {'physical_network': physnet} if physnet else {}
    if not neutron.is_ovn_vtep_port(port):
        return {}
    keys = ('vtep-logical-switch', 'vtep-physical-switch')
    return {key: port.local_link_connection[key] for key in keys}


def spawn_worker(
    manager: Any, function: Callable[..., None], *args: Any
) -> futures.Future[None]:
    """Run on a conductor worker, leaving the reserved ones to the API."""
    future: futures.Future[None] = manager._spawn_worker(
        function, *args, _allow_reserved_pool=False
    )
    return future


def ring_names(manager: Any, uuid: str, driver: str, group: str) -> bool:
    """Whether the hash ring maps a node to this conductor."""
    return bool(manager._mapped_to_this_conductor(uuid, driver, group))


def stopping(manager: Any) -> bool:
    """Whether the conductor has been told to stop or to drain."""
    return bool(manager._shutdown.is_set())


def draining() -> bool:
    """Whether the operator wants running operations to finish first."""
    return bool(rpc_service.DRAIN.is_set())


def cast_to_object(
    api: Any, context: Any, host: str, target: Any, method: str, *args: Any
) -> None:
    """Call a versioned object's class method on one conductor.

    A plugin cannot add an RPC method, and Ironic's public wrapper for this
    one picks any conductor and waits for the answer.
    """
    api._prepare_call(topic=f'{api.topic}.{host}', version='1.31').cast(
        context,
        'object_class_action_versions',
        objname=target.obj_name(),
        objmethod=method,
        object_versions={target.obj_name(): target.VERSION},
        args=list(args),
        kwargs={},
    )

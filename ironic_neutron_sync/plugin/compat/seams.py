"""Each use of a name that is Ironic's private one, or differs by release."""

from collections.abc import Collection, Iterable
import contextlib
import importlib
import json
import signal
import threading
from typing import Any, NamedTuple

from ironic.common import neutron
from ironic.common import states
from ironic.conductor import rpc_service
from ironic.db.sqlalchemy import models
from ironic.drivers.modules.inspector import agent
from oslo_config import cfg
from oslo_db.sqlalchemy import enginefacade
import oslo_messaging.opts
import requests
import sqlalchemy

from ironic_neutron_sync import releases
from ironic_neutron_sync.plugin.compat import inventory
from ironic_neutron_sync.plugin.compat import protocols

#: Ironic 24.1.0 has no name for these together.
SERVICING_STATES = (
    states.SERVICING,
    states.SERVICEWAIT,
    states.SERVICEFAIL,
    states.SERVICEHOLD,
)

verify = inventory.verify


def is_stock(interface: object, stock: type, *methods: str) -> bool:
    """Whether an interface has these methods just as a stock class has."""
    return all(
        getattr(type(interface), name, None) is getattr(stock, name)
        for name in methods
    )


def inspects_as_stock(interface: object) -> bool:
    return is_stock(
        interface,
        agent.AgentInspect,
        'inspect_hardware',
        '_start_managed_inspection',
        releases.installed().inspection_power_on,
    )


def inspection_power_on() -> object:
    """The method that powers a node on for inspection."""
    name = releases.installed().inspection_power_on
    return getattr(agent.AgentInspect, name)


def never_powered_off(node: Any) -> bool:
    return releases.installed().disable_power_off and node.disable_power_off


def stay_at_step(node: protocols.IronicNode) -> None:
    """Mark a node that is to wait at its deploy step, without saving it.

    A heartbeat then leaves it alone, and any other resume runs the step again
    instead of passing it.
    """
    node.set_driver_internal_info(inventory.POLLING, True)
    node.set_driver_internal_info(inventory.SKIP_STEP, False)


def leave_step(node: protocols.IronicNode) -> None:
    """Undo ``stay_at_step``, for a caller that is about to save the node."""
    node.del_driver_internal_info(inventory.SKIP_STEP)
    # Before Ironic 28 the next step does not always do this, and the agent's
    # heartbeats would be ignored for good.
    node.del_driver_internal_info(inventory.POLLING)


def metrics_logger(prefix: str) -> Any:
    """One from the module that this release's own metrics go through."""
    module = importlib.import_module(releases.installed().metrics)
    return module.get_metrics_logger(prefix)


def previous_state(task: Any) -> str | None:
    """The provision state that this task has taken its node out of, if any."""
    state: str | None = task._prev_provision_state
    return state


def failed_before_the_write(exc: BaseException | None) -> bool:
    """Whether a port's update failed in a read, or in fetching a token.

    Ironic and the SDK each read a port before they update it.
    """
    while exc is not None:
        holder = getattr(exc, 'response', None)
        sent = getattr(exc if holder is None else holder, 'request', None)
        if isinstance(sent, requests.PreparedRequest):
            return sent.method == 'GET' or '/ports' not in (sent.url or '')
        exc = exc.__cause__ or exc.__context__
    return False


def stock_client(
    context: protocols.Context,
) -> contextlib.AbstractContextManager[Any]:
    """Ironic's client for Neutron, with the service's credentials."""
    stock = neutron.get_client(context=context, auth_from_config=True)
    # Before 39, Ironic hands out the SDK's bare proxy, which has no close.
    if hasattr(stock, 'close'):
        return contextlib.closing(stock)
    return contextlib.nullcontext(stock)


def verify_security_groups(groups: list[str], client: Any) -> None:
    """Ironic's own check, for its own error message."""
    neutron._verify_security_groups(groups, client)


def add_ipv6_addresses(
    context: protocols.Context, port: Any, client: Any
) -> None:
    """Ironic's extra addresses for chain loading over stateful DHCPv6."""
    neutron._add_ip_addresses_for_ipv6_stateful(context, port, client)


def profile_extras(port: protocols.IronicPort) -> dict[str, str]:
    """What this release puts in a boot port's profile, besides the link."""
    quirks = releases.installed()
    extras = {}
    if quirks.physnet_in_profile and port.physical_network:
        extras['physical_network'] = port.physical_network
    if quirks.vtep_in_profile and neutron.is_ovn_vtep_port(port):
        # Up to 29, Ironic means to do this too, but misspells the keys.
        for key in ('vtep-logical-switch', 'vtep-physical-switch'):
            extras[key] = port.local_link_connection[key]
    return extras


class NicRow(NamedTuple):
    """An Ironic port, and what matters of its node."""

    id: int
    link: protocols.Json
    is_smartnic: bool
    node: str
    parent_node: str | None
    network_interface: str
    provision_state: str
    power_state: str | None
    maintenance: bool


def nics_naming(
    choices: Iterable[Collection[str]], limit: int
) -> list[NicRow]:
    """The ports whose link has a value of each choice, in any case or spacing.

    Ironic cannot filter by link, and to load every port would take seconds.
    So this searches the column's JSON, and may find more than was asked for.
    """
    port, node = models.Port, models.Node
    link = port.local_link_connection
    text = sqlalchemy.func.lower(sqlalchemy.type_coerce(link, sqlalchemy.Text))
    tight = sqlalchemy.func.replace(text, ' ', '', type_=sqlalchemy.Text)

    def has(value: str) -> sqlalchemy.ColumnElement[bool]:
        word = json.dumps(value).replace(' ', '')
        return tight.contains(word, autoescape=True)

    query = (
        sqlalchemy.select(
            port.id,
            link,
            port.is_smartnic,
            node.uuid,
            node.parent_node,
            node.network_interface,
            node.provision_state,
            node.power_state,
            node.maintenance,
        )
        .join(node, node.id == port.node_id)
        .where(*(sqlalchemy.or_(*map(has, each)) for each in choices))
        .limit(limit)
    )
    # Up to Ironic 29 at least, its own module for this cannot be imported
    # before the options are parsed.
    with enginefacade.reader.using(threading.local()) as session:
        return [NicRow(*row) for row in session.execute(query)]


def rpc_response_timeout() -> float:
    """Only an RPC client registers this, and a conductor may have none."""
    name = 'rpc_response_timeout'
    if name not in cfg.CONF:
        groups = oslo_messaging.opts.list_opts()
        known = (opt for group, opts in groups if not group for opt in opts)
        cfg.CONF.register_opt(next(opt for opt in known if opt.name == name))
    return float(cfg.CONF[name])


def ring_names(manager: Any, uuid: str, driver: str, group: str) -> bool:
    """Whether the hash ring maps a node to this conductor."""
    return bool(manager._mapped_to_this_conductor(uuid, driver, group))


def stopping(manager: Any) -> bool:
    """Whether the conductor has been told to stop or to drain."""
    flag = manager._shutdown
    return bool(flag if releases.installed().eventlet else flag.is_set())


def draining() -> bool:
    """Whether the operator wants running operations to finish first."""
    if not releases.installed().eventlet:
        return bool(rpc_service.DRAIN.is_set())
    # Find the service through its signal handler, as only it knows of a drain.
    service = getattr(signal.getsignal(signal.SIGUSR2), '__self__', None)
    return bool(getattr(service, 'draining', False))


def shutdown_timeout() -> float:
    """Seconds after which a stopping conductor is killed; 0 for never."""
    # oslo.service registers this when it launches the conductor.
    return float(getattr(cfg.CONF, 'graceful_shutdown_timeout', 0))


def cast_to_object(
    api: Any,
    context: protocols.Context,
    host: str,
    target: Any,
    method: str,
    *args: Any,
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

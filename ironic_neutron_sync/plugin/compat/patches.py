"""Every patch of Ironic. Each is applied once, when an interface is loaded.

A patch changes nothing for a node that has a stock network interface and no
Hold.
"""

from collections.abc import Callable, Collection, Iterator
import contextlib
import contextvars
import copy
import dataclasses
import functools
import inspect
import time
import types
from typing import Any, ClassVar
import weakref

from ironic.common import driver_factory
from ironic.common import neutron
from ironic.common import states
from ironic.conductor import base_manager
from ironic.conductor import steps
from ironic.conductor import task_manager
from ironic.conductor import utils
import ironic.dhcp.neutron
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import pxe_base
from ironic.drivers.modules.inspector import interface

from ironic_neutron_sync.plugin.compat import protocols

_POWER_ONS = (states.POWER_ON, states.REBOOT, states.SOFT_REBOOT)
_WAITING = (
    states.DEPLOYWAIT,
    states.CLEANWAIT,
    states.INSPECTWAIT,
    states.RESCUEWAIT,
    states.SERVICEWAIT,
)

# Ironic's code lies between each of these patches and the code that it has to
# hear from, so there is no argument to pass. Each lasts for one "with" block,
# on one thread.
_stock_wait_off = contextvars.ContextVar('stock_wait_off', default=False)
_dhcp_sleep_off = contextvars.ContextVar('dhcp_sleep_off', default=False)
_port_updates = contextvars.ContextVar[
    Callable[[str, Any, Callable[[], Any]], Any] | None
]('port_updates', default=None)
_ends = contextvars.ContextVar[str | None]('ends', default=None)
# During a power-on: what to call once Ironic has decided to make it.
_before_power = contextvars.ContextVar[Callable[[], None] | None](
    'before_power', default=None
)
_timing_out = contextvars.ContextVar('timing_out', default=False)
_if_found_on = contextvars.ContextVar[
    tuple[protocols.Task, Callable[[], None]] | None
]('if_found_on', default=None)


_clean_ups: list[protocols.Task] = []
#: What goes in front of the error that a task's handler is going to record.
_error_leads = weakref.WeakKeyDictionary[protocols.Task, str]()

#: What each patched name was before, by its owner and its name.
REPLACED: dict[tuple[object, str], object] = {}


def _replace(owner: object, name: str, value: object) -> None:
    REPLACED[owner, name] = inspect.getattr_static(owner, name)
    setattr(owner, name, value)


@contextlib.contextmanager
def _set(
    variable: contextvars.ContextVar[Any], value: object
) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class _SupportsOurs(property):
    """A hardware type's network interfaces, with ours beside their parents."""

    #: Each stock interface, and ours that extends it.
    twins: ClassVar[dict[type, type]] = {}

    def __init__(self, stock: Any) -> None:
        def supported(hardware: object) -> list[type]:
            is_property = isinstance(stock, property)
            found = list(stock.__get__(hardware) if is_property else stock)
            ours = [self.twins[each] for each in self.twins if each in found]
            return found + [each for each in ours if each not in found]

        super().__init__(supported)


def support_wherever(parent: type, ours: type) -> None:
    """Let each hardware type that supports ``parent`` take ``ours``.

    Ironic matches interfaces by exact class. Ours comes last, so that no
    hardware type's default changes.
    """
    _SupportsOurs.twins.setdefault(parent, ours)
    name = 'supported_network_interfaces'
    for hardware in driver_factory.hardware_types().values():
        stock = inspect.getattr_static(hardware, name)
        if not isinstance(stock, _SupportsOurs):
            _replace(type(hardware), name, _SupportsOurs(stock))


@functools.cache
def collect_network_deploy_steps(is_gate: Callable[[Any], object]) -> None:
    """Ironic asks only the interfaces in its table for deploy steps.

    The highest rank puts a gate ahead of a step of equal priority. A list
    with nothing but gates is emptied, so that Ironic fails the deploy.
    """
    ranks = steps.DEPLOYING_INTERFACE_PRIORITY
    ranks.setdefault('network', max(ranks.values()) + 1)
    stock = steps.set_node_deployment_steps

    @functools.wraps(stock)
    def set_node_deployment_steps(
        task: protocols.Task, *args: Any, **kwargs: Any
    ) -> None:
        stock(task, *args, **kwargs)
        listed = task.node.driver_internal_info.get('deploy_steps')
        if listed and all(map(is_gate, listed)):
            task.node.set_driver_internal_info('deploy_steps', [])
            task.node.save()

    _replace(steps, 'set_node_deployment_steps', set_node_deployment_steps)


@functools.cache
def make_port_updates_divertible() -> None:
    """Prepare ``port_updates_through``. Ironic sends each PUT from here."""
    stock = neutron.update_neutron_port

    @functools.wraps(stock)
    def update_neutron_port(
        context: Any, port_id: str, attrs: Any, *args: Any, **kwargs: Any
    ) -> Any:
        send = functools.partial(
            stock, context, port_id, attrs, *args, **kwargs
        )
        if (put := _port_updates.get()) is None:
            return send()
        return put(port_id, attrs.get('port', attrs), send)

    _replace(neutron, 'update_neutron_port', update_neutron_port)


def port_updates_through(
    put: Callable[[str, Any, Callable[[], Any]], Any],
) -> contextlib.AbstractContextManager[None]:
    """Hand Ironic's updates on this thread to ``put(port, change, send)``."""
    return _set(_port_updates, put)


@functools.cache
def validate_ports_as_neutron(name: str) -> None:
    """Ironic skips NICs with no link only under the name ``neutron``."""
    stock = neutron.validate_port_info

    class AsNeutron:
        def __init__(self, node: protocols.IronicNode) -> None:
            self._node = node

        def __getattr__(self, attribute: str) -> Any:
            return getattr(self._node, attribute)

        def get_interface(self, kind: str) -> Any:
            found = self._node.get_interface(kind)
            return 'neutron' if found == name else found

    @functools.wraps(stock)
    def validate_port_info(
        node: protocols.IronicNode, port: protocols.IronicPort
    ) -> Any:
        return stock(AsNeutron(node), port)

    _replace(neutron, 'validate_port_info', validate_port_info)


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

    _replace(neutron, 'wait_for_port_status', wait_for_port_status)


def stock_wait_off() -> contextlib.AbstractContextManager[None]:
    """Have Ironic bind without waiting, on this thread."""
    return _set(_stock_wait_off, True)


@dataclasses.dataclass(frozen=True)
class DhcpReview:
    #: Makes a port's update, given its id and the call.
    send: Callable[[str, Callable[[], object]], object]
    #: The ports that need no update.
    up_to_date: Collection[str] = ()
    #: Somebody else will see to ``[neutron]port_setup_delay``.
    delay_taken: bool = False


@functools.cache
def review_dhcp_updates(
    review: Callable[[protocols.Task, Any], DhcpReview | None],
) -> None:
    """Show ``review(task, options)`` each DHCP update before it is made.

    Nothing else tells a network interface what the boot interface writes.
    And a needless PUT makes networking-generic-switch redo its work.
    """
    stock = ironic.dhcp.neutron.NeutronDHCPApi.update_dhcp_opts

    @functools.wraps(stock)
    def update_dhcp_opts(
        self: Any, task: protocols.Task, options: Any, vifs: Any = None
    ) -> Any:
        verdict = review(task, options)
        if verdict is None:
            return stock(self, task, options, vifs)
        stock_update = self.update_port_dhcp_opts

        def update(port_id: str, *args: Any, **kwargs: Any) -> None:
            if port_id not in verdict.up_to_date:
                call = functools.partial(
                    stock_update, port_id, *args, **kwargs
                )
                verdict.send(port_id, call)

        self = copy.copy(self)
        self.update_port_dhcp_opts = update
        with _set(_dhcp_sleep_off, verdict.delay_taken):
            return stock(self, task, options, vifs)

    def sleep(seconds: float) -> None:
        if not _dhcp_sleep_off.get():
            time.sleep(seconds)

    _replace(
        ironic.dhcp.neutron.NeutronDHCPApi,
        'update_dhcp_opts',
        update_dhcp_opts,
    )
    no_sleep = types.SimpleNamespace(**{**vars(time), 'sleep': sleep})
    _replace(ironic.dhcp.neutron, 'time', no_sleep)


@dataclasses.dataclass(frozen=True)
class PowerRequest:
    #: Power on, or one of the reboots.
    action: str
    #: The operation whose preparation it may end; see ``name_power_ons``.
    ends: str | None
    #: It is made inside another node's power action, as for a parent.
    for_child: bool


@functools.cache
def intercept_power_ons(
    withhold: Callable[[protocols.Task, PowerRequest], bool],
    prepare: Callable[[protocols.Task], Callable[[], object]],
    done: Callable[[protocols.Task], object],
) -> None:
    """Ask ``withhold`` before each power-on or reboot; call ``done`` after.

    ``prepare`` is called just before the BMC is told, and its result just
    after. Neither is called for a node that Ironic finds to be on already.
    """
    stock = utils.node_power_action

    @functools.wraps(stock)
    def node_power_action(
        task: protocols.Task, new_state: str, *args: Any, **kwargs: Any
    ) -> object:
        if new_state not in _POWER_ONS:
            return stock(task, new_state, *args, **kwargs)
        request = PowerRequest(
            new_state, _ends.get(), _before_power.get() is not None
        )
        prepared: list[Callable[[], object]] = []
        with _set(_ends, None):
            if withhold(task, request):
                return None
            with _set(_before_power, lambda: prepared.append(prepare(task))):
                result = stock(task, new_state, *args, **kwargs)
        done(task)
        for finish in prepared:
            finish()
        return result

    _replace(utils, 'node_power_action', node_power_action)


def ending(operation: str) -> contextlib.AbstractContextManager[None]:
    """Have a power-on in this block end an operation's preparation."""
    return _set(_ends, operation)


class _NamingUtils:
    """Stands for ``ironic.conductor.utils`` in one of Ironic's modules."""

    def __init__(self, operation: str) -> None:
        self._operation = operation

    def __getattr__(self, name: str) -> object:
        return getattr(utils, name)

    def node_power_action(self, *args: object, **kwargs: object) -> object:
        with ending(self._operation):
            return utils.node_power_action(*args, **kwargs)


def name_power_ons(function: object, operation: str) -> None:
    """Have the power-ons in a function's module name an operation.

    That tells the power-on which ends a preparation from one inside it, such
    as Redfish makes in its own module to change the boot mode.
    """
    module = inspect.getmodule(function)
    for name, value in list(vars(module).items()):
        if value is utils:
            _replace(module, name, _NamingUtils(operation))


@functools.cache
def mark_clean_ups() -> None:
    """Ironic's error handlers call the usual hooks, and do not say so.

    This also gives their error the lead of ``screen_callback_timeouts``.
    """

    def marking(stock: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(stock)
        def handler(task: protocols.Task, *args: Any, **kwargs: Any) -> object:
            call = inspect.signature(stock).bind(task, *args, **kwargs)
            lead = _error_leads.pop(task, '')
            for name in {'logmsg', 'errmsg', 'msg'} & call.arguments.keys():
                if lead:
                    call.arguments[name] = f'{lead}{call.arguments[name]}'
            with cleaning_up(task):
                return stock(*call.args, **call.kwargs)

        return handler

    kinds = 'cleaning', 'deploying', 'inspecting', 'rescuing', 'servicing'
    handlers = [(utils, f'{kind}_error_handler') for kind in kinds]
    for module, name in [*handlers, (interface, 'inspection_error_handler')]:
        # Only later releases have the one for "inspecting".
        if stock := getattr(module, name, None):
            _replace(module, name, marking(stock))


@contextlib.contextmanager
def cleaning_up(task: protocols.Task) -> Iterator[None]:
    """Mark a task as cleaning up after a failure."""
    _clean_ups.append(task)
    try:
        yield
    finally:
        _clean_ups.remove(task)


def is_cleaning_up(task: protocols.Task) -> bool:
    return task in _clean_ups


@functools.cache
def overhear_power_reads() -> None:
    """Notice a power-on that Ironic makes, and prepare ``if_found_on``."""
    stock = utils._can_skip_state_change

    @functools.wraps(stock)
    def _can_skip_state_change(task: protocols.Task, new_state: str) -> Any:
        watched, react = _if_found_on.get(), None
        if watched is not None and watched[0] is task:
            _if_found_on.set(None)
            react = watched[1]
        skip = stock(task, new_state)
        if skip and react and new_state == states.POWER_ON:
            react()
            skip = False
        before_power = _before_power.get()
        if before_power and not skip and new_state in _POWER_ONS:
            before_power()
        return skip

    _replace(utils, '_can_skip_state_change', _can_skip_state_change)


def if_found_on(
    task: protocols.Task, react: Callable[[], None]
) -> contextlib.AbstractContextManager[None]:
    """Call ``react`` if the next power action is a power-on, and needless.

    Ironic asks the BMC before it powers a node on. Asking as well would cost
    five seconds with IPMI's default pacing. If ``react`` returns, the power-on
    is made after all.
    """
    return _set(_if_found_on, (task, react))


@functools.cache
def screen_heartbeats(allow: Callable[[protocols.Task], bool]) -> None:
    """Ask ``allow`` before Ironic acts on the heartbeat of a waiting node.

    These methods, unlike ``heartbeat``, run under the lock.
    """

    def screening(stock: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(stock)
        def method(self: Any, task: protocols.Task) -> object:
            return stock(self, task) if allow(task) else None

        return method

    owner = agent_base.HeartbeatMixin
    for kind in 'clean', 'deploy', 'rescue', 'service':
        name = f'_heartbeat_{kind}_wait'
        _replace(owner, name, screening(getattr(owner, name)))


@functools.cache
def screen_boot_retries(
    keep_off: Callable[[protocols.IronicNode], bool],
) -> None:
    """Keep ``[pxe]boot_retry_timeout`` off some nodes.

    Ironic asks this function before it takes the lock, and again after.
    """
    stock = pxe_base._should_retry_boot

    @functools.wraps(stock)
    def _should_retry_boot(node: protocols.IronicNode) -> bool:
        return bool(stock(node)) and not keep_off(node)

    _replace(pxe_base, '_should_retry_boot', _should_retry_boot)


@functools.cache
def screen_callback_timeouts(
    explain: Callable[[protocols.Task], str | None],
) -> None:
    """Ask ``explain`` under the lock, before a waiting node is timed out.

    Its answer goes in front of Ironic's error, and None spares the node.
    """
    manager, tasks = (
        base_manager.BaseConductorManager,
        task_manager.TaskManager,
    )
    stock_check, stock_event = manager._fail_if_in_state, tasks.process_event

    @functools.wraps(stock_check)
    def _fail_if_in_state(*args: Any, **kwargs: Any) -> object:
        with _set(_timing_out, True):
            return stock_check(*args, **kwargs)

    @functools.wraps(stock_event)
    def process_event(task: Any, event: str, *args: Any, **kwargs: Any) -> Any:
        waits = _timing_out.get() and task.node.provision_state in _WAITING
        if waits and event == 'fail':
            if (lead := explain(task)) is None:
                return None
            if kwargs.get('callback'):
                _error_leads[task] = lead
            elif lead:
                # Older releases have set an inspection's error already.
                task.node.last_error = f'{lead}{task.node.last_error}'
        return stock_event(task, event, *args, **kwargs)

    _replace(manager, '_fail_if_in_state', _fail_if_in_state)
    _replace(tasks, 'process_event', process_event)


@functools.cache
def substitute_network_interface(
    substitute: Callable[[protocols.IronicNode], object | None],
) -> None:
    """Let ``substitute(node)`` name another network interface for a task."""
    stock = driver_factory._attach_interfaces_to_driver

    @functools.wraps(stock)
    def _attach_interfaces_to_driver(
        bare_driver: Any, node: protocols.IronicNode, hw_type: Any
    ) -> None:
        stock(bare_driver, node, hw_type)
        bare_driver.network = substitute(node) or bare_driver.network

    _replace(
        driver_factory,
        '_attach_interfaces_to_driver',
        _attach_interfaces_to_driver,
    )

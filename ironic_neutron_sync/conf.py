"""The ``[neutron_sync]`` options, and a node's overrides of them."""

from collections.abc import Mapping, Sequence
import dataclasses
import functools
import math
from typing import Any

from oslo_config import cfg
from oslo_config import types
from oslo_utils import strutils

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds

GROUP = 'neutron_sync'
#: Our network interfaces, each with the stock one that it extends.
INTERFACES = {'neutron-sync': 'neutron', 'flat-sync': 'flat'}


class StaleBindings(enums.StrEnum):
    CLEAR = 'clear'
    FAIL = 'fail'
    IGNORE = 'ignore'


class BarrierUse(enums.StrEnum):
    INCREMENT = 'increment'
    READ_ONLY = 'read-only'


class BadSetting(ValueError):
    """A value is unusable; the message names its option."""


_MODE = types.String(
    quotes=True,
    ignore_case=True,
    choices=[
        ('enforce', 'Wait, and fail the operation if the wait fails.'),
        (
            'warn',
            'Wait, record a failed wait in node history, and go on. A request '
            'that Neutron rejects or never answers still fails the operation.',
        ),
        ('off', 'Do not wait.'),
    ],
)
_STALE_BINDINGS = types.String(
    quotes=True,
    ignore_case=True,
    choices=[
        ('clear', 'Delete a boot port, and unbind any other.'),
        ('fail', 'Fail the operation, and name the port.'),
        ('ignore', 'Do not look for any.'),
    ],
)
_BARRIER = types.String(
    quotes=True,
    ignore_case=True,
    choices=[
        ('increment', 'Increment ``nb_cfg``, which needs write access.'),
        (
            'read-only',
            'Have Neutron increment it. A boot can take about as long as '
            "Neutron's ``agent_down_time`` more.",
        ),
    ],
)
_MOST_RETRIES = 1_000_000
_RETRIES = types.Integer(min=0, max=_MOST_RETRIES)
_DAY = 86400
_TIMEOUT = types.Float(min=1, max=_DAY)

OPTS = [
    cfg.BoolOpt(
        'gate_stock_interfaces',
        default=False,
        mutable=True,
        help='Have nodes on ``neutron`` and ``flat`` behave as on '
        '``neutron-sync`` and ``flat-sync``, which must be in '
        '``enabled_network_interfaces``. No node is changed, and a deploy '
        'that is under way ends as it began.',
    ),
    cfg.Opt(
        'mode',
        type=_MODE,
        default='enforce',
        mutable=True,
        help="What to do about a node's Neutron ports. A node overrides "
        'this with ``driver_info/neutron_sync_mode``.',
    ),
    cfg.Opt(
        'timeout',
        type=_TIMEOUT,
        default=1000,
        mutable=True,
        help='Seconds for one whole wait, with its look-ups and requests. '
        'Stock Ironic waits 990 for a port. Keep it below '
        '``deploy_callback_timeout``, ``clean_callback_timeout`` and '
        '``inspect_wait_timeout`` in ``[conductor]``. A node overrides this '
        'with ``driver_info/neutron_sync_timeout``.',
    ),
    cfg.Opt(
        'bind_retries',
        type=_RETRIES,
        default=3,
        mutable=True,
        help='How often a port is bound again, after 1, 2, 4 ... seconds, if '
        'Neutron answers 500 or the port is ``binding_failed`` or in ERROR. '
        'After that, a switch that fails is tried once a minute until the '
        'timeout, except in a VIF attach and in the first wait of a new '
        'deploy. 0 fails at the first refusal. A node overrides this with '
        '``driver_info/neutron_sync_bind_retries``.',
    ),
    cfg.Opt(
        'boot_timeout',
        type=_TIMEOUT,
        mutable=True,
        help='Seconds of silence after which a boot is repeated. It must be '
        'longer than the slowest self-test, with a firmware update if your '
        'steps stage any. If unset, ``[pxe]boot_retry_timeout`` is used where '
        "Ironic would use it. Without that, only a deploy's boot is repeated, "
        "when Ironic's callback timeout would fail it. A node overrides this "
        'with ``driver_info/neutron_sync_boot_timeout``.',
    ),
    cfg.Opt(
        'boot_retries',
        type=_RETRIES,
        default=1,
        mutable=True,
        help='How often a silent boot is repeated. With 0 its signs are still '
        'recorded, and ``[pxe]boot_retry_timeout`` is left to Ironic.',
    ),
    cfg.BoolOpt(
        'guard_links',
        default=True,
        mutable=True,
        help='Refuse to bind a switch port that another node names too, if '
        'that node is in use or in an operation.',
    ),
    cfg.BoolOpt(
        'prove_isolation',
        default=True,
        mutable=True,
        help='Bind each switch port that has carried a tenant again, before '
        'the node boots for anyone else. An unbind alone proves nothing, as '
        'Neutron accepts it even if the switch cannot be reached.',
    ),
    cfg.Opt(
        'stale_bindings',
        type=_STALE_BINDINGS,
        default='clear',
        mutable=True,
        help='What to do, before a node is put on a network, about a port of '
        'an earlier phase or tenant that is still bound to it. While the node '
        'may have an instance, this applies to boot ports only.',
    ),
    cfg.FloatOpt(
        'grace_period',
        default=60,
        min=0,
        max=_DAY,
        mutable=True,
        help="Seconds that a node's other boot ports get once one that it "
        'can boot from is ready. After that it boots without them.',
    ),
    cfg.FloatOpt(
        'poll_interval',
        default=1.0,
        min=0.1,
        max=_DAY,
        mutable=True,
        help='Seconds between reads of the ports being waited for. Reads '
        'are spaced further apart while Neutron is slow or failing.',
    ),
    cfg.IntOpt(
        'bind_concurrency',
        default=4,
        min=1,
        mutable=True,
        help="How many of one node's ports are created, bound, unbound or "
        'deleted at a time. Mechanism drivers that configure the switch '
        'inside the request then work in parallel; 1 takes one port after '
        'the other. Ports on the same switch are always taken one after the '
        'other.',
    ),
    cfg.BoolOpt(
        'wait_for_subports',
        default=False,
        mutable=True,
        help='If a VIF is the parent of a trunk, wait for its subports too. '
        'Otherwise node history notes those that are not ACTIVE.',
    ),
    cfg.ListOpt(
        'trusted_drivers',
        default=[],
        mutable=True,
        help='If set, a port that some other mechanism driver has bound '
        'fails. Name drivers as ``mechanism_drivers`` does in Neutron. On '
        '``flat``, a port that no driver binds is still skipped.',
    ),
]

_DATABASES = {'nb': 'northbound', 'sb': 'southbound'}
_TLS_FILES = {
    'private_key': 'private key',
    'certificate': 'certificate',
    'ca_cert': 'CA certificate',
}
# Neutron's default.
_AGENT_DOWN_TIME = 75
OVN_OPTS: 'list[cfg.Opt[Any]]' = [
    *(
        cfg.StrOpt(
            f'ovn_{db}_connection',
            default='',
            help=f"OVN's {name} database, as ``tcp:IP:PORT``, ``ssl:IP:PORT`` "
            "or ``unix:FILE``, with commas between a cluster's members. "
            'Setting both connections turns the OVN proof on, which needs the '
            '``ovn`` extra.',
        )
        for db, name in _DATABASES.items()
    ),
    cfg.Opt(
        'ovn_barrier',
        type=_BARRIER,
        default='increment',
        help='How the OVN proof has each chassis report its progress.',
    ),
    cfg.IntOpt(
        'ovn_agent_down_time',
        default=_AGENT_DOWN_TIME,
        min=1,
        help="Neutron's ``[DEFAULT]agent_down_time``, which its API does not "
        'tell. The OVN proof gives a slow chassis half of this to answer, so '
        'that Neutron does not take it for dead.',
    ),
    *(
        cfg.StrOpt(
            f'ovn_{db}_{file}',
            default='',
            help=f'The PEM file with the {what} for ``ssl:`` connections to '
            f'the {name} database.',
        )
        for db, name in _DATABASES.items()
        for file, what in _TLS_FILES.items()
    ),
]

#: For the network interfaces' ``get_properties``.
NODE_PROPERTIES = {
    'neutron_sync_mode': 'One of enforce, warn and off. Optional; defaults '
    'to [neutron_sync]mode.',
    'neutron_sync_timeout': "Seconds for one wait for the node's Neutron "
    'ports. Optional; defaults to [neutron_sync]timeout. It is kept below '
    "Ironic's callback timeouts.",
    'neutron_sync_bind_retries': 'How often a port is bound again after a '
    'refusal. Optional; defaults to [neutron_sync]bind_retries.',
    'neutron_sync_boot_timeout': 'Seconds of silence after which a boot is '
    'repeated. Optional; defaults to [neutron_sync]boot_timeout.',
}
_SECONDS = _TIMEOUT, f'a number of seconds from 1 to {_DAY}'
_OVERRIDES: dict[str, tuple[Any, str]] = {
    'neutron_sync_mode': (_MODE, 'enforce, warn or off'),
    'neutron_sync_timeout': _SECONDS,
    'neutron_sync_bind_retries': (
        _RETRIES,
        f'a count from 0 to {_MOST_RETRIES}',
    ),
    'neutron_sync_boot_timeout': _SECONDS,
    'fail_on_binding_failure': (
        functools.partial(strutils.bool_from_string, strict=True),
        'true or false',
    ),
}
#: The options in ``[conductor]`` by which Ironic fails a parked node.
CALLBACK_TIMEOUTS = (
    'deploy_callback_timeout',
    'clean_callback_timeout',
    'inspect_wait_timeout',
)


@dataclasses.dataclass(frozen=True)
class Ovn:
    """The ``ovn_*`` options, without that prefix."""

    nb_connection: str
    sb_connection: str
    barrier: BarrierUse = BarrierUse.INCREMENT
    nb_private_key: str = ''
    nb_certificate: str = ''
    nb_ca_cert: str = ''
    sb_private_key: str = ''
    sb_certificate: str = ''
    sb_ca_cert: str = ''
    agent_down_time: int = _AGENT_DOWN_TIME


@dataclasses.dataclass(frozen=True)
class Settings:
    mode: holds.Mode
    timeout: float
    poll_interval: float
    bind_concurrency: int
    grace_period: float
    bind_retries: int
    stale_bindings: StaleBindings
    gate_stock_interfaces: bool
    boot_timeout: float | None = None
    boot_retries: int = 1
    guard_links: bool = True
    prove_isolation: bool = True
    wait_for_subports: bool = False
    trusted_drivers: frozenset[str] = frozenset()
    #: None while the OVN proof is off.
    ovn: Ovn | None = None

    def for_node(
        self,
        driver_info: Mapping[str, Any],
        callback_timeout: float = math.inf,
    ) -> 'Settings':
        """Apply a node's valid overrides. The validation refuses the rest."""
        found = overrides(driver_info)
        if not (own := found.values):
            return self
        # A node's owner can set these, and Ironic's timeout names no port.
        longest = max(self.timeout, 0.9 * callback_timeout)
        return dataclasses.replace(
            self,
            mode=found.mode or self.mode,
            timeout=min(
                own.get('neutron_sync_timeout', self.timeout), longest
            ),
            bind_retries=own.get(
                'neutron_sync_bind_retries', self.bind_retries
            ),
            boot_timeout=own.get(
                'neutron_sync_boot_timeout', self.boot_timeout
            ),
        )


@dataclasses.dataclass(frozen=True, slots=True)
class Overrides:
    """What a node's ``driver_info`` sets."""

    values: Mapping[str, Any]
    #: A sentence for each value that is not valid.
    faults: Sequence[str]

    @property
    def mode(self) -> holds.Mode | None:
        if mode := self.values.get('neutron_sync_mode'):
            return holds.Mode(mode.lower())
        unenforced = self.values.get('fail_on_binding_failure') is False
        return holds.Mode.OFF if unenforced else None


def overrides(driver_info: Mapping[str, Any]) -> Overrides:
    values, faults = {}, []
    for key, (convert, wanted) in _OVERRIDES.items():
        value = driver_info.get(key)
        if value is None or not (text := str(value).strip()):
            continue
        try:
            values[key] = _number_given(convert(text))
        except ValueError:
            faults.append(
                f'driver_info/{key} is not valid: it is '
                f'"{explain.plain(text)}", and must be {wanted}.'
            )
    return Overrides(values, faults)


def twin_of(own: str, override: str | None) -> str | None:
    """Our interface that runs in place of a node's stock override, if any.

    Ironic loads the class that ``instance_info/network_interface`` names, but
    turns its own wait on by the node's interface. With one of ours there and a
    stock one in the override, nobody would wait.
    """
    twins = {stock: ours for ours, stock in INTERFACES.items()}
    return twins.get(override or '') if own in INTERFACES else None


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    """For oslo-config-generator."""
    return [(GROUP, [*OPTS, *OVN_OPTS])]


def load(conf: cfg.ConfigOpts) -> Settings:
    """Read the options, or raise BadSetting."""
    if GROUP not in conf:  # Registering empties the cache of all options.
        conf.register_opts([*OPTS, *OVN_OPTS], group=GROUP)
    values = {opt.name: _option(conf, opt.name) for opt in OPTS}
    values['mode'] = holds.Mode(values['mode'].lower())
    values['stale_bindings'] = StaleBindings(values['stale_bindings'].lower())
    values['trusted_drivers'] = frozenset(values['trusted_drivers']) - {''}
    return Settings(**values, ovn=_ovn(conf))


def _ovn(conf: cfg.ConfigOpts) -> Ovn | None:
    values = {
        opt.name.removeprefix('ovn_'): _option(conf, opt.name)
        for opt in OVN_OPTS
    }
    values |= {k: v.strip() for k, v in values.items() if isinstance(v, str)}
    unset = [db for db in _DATABASES if not values[f'{db}_connection']]
    if len(unset) == len(_DATABASES):
        return None
    if unset:
        raise BadSetting(
            f'[{GROUP}]ovn_{unset[0]}_connection is not set, and the OVN '
            'proof needs both databases'
        )
    values['barrier'] = BarrierUse(values['barrier'].lower())
    return Ovn(**values)


def _option(conf: cfg.ConfigOpts, name: str) -> Any:
    try:
        value = conf[GROUP][name]
        unset = value is None and name == 'boot_timeout'
        return None if unset else _number_given(value)
    except (cfg.Error, ValueError) as exc:
        # oslo.config puts the repr of the value's location before the reason.
        reason = str(exc).rpartition('is not valid: ')[2]
        raise BadSetting(f'[{GROUP}]{name} is not valid: {reason}') from None


def _number_given(value: Any) -> Any:
    # oslo.config lets an empty number through as None, and "nan" as itself.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        raise ValueError('a number is needed')
    return value

"""The ``[neutron_sync]`` options, and a node's overrides of them."""

from collections.abc import Mapping
import dataclasses
import enum
import math
from typing import Any

from oslo_config import cfg
from oslo_config import types
from oslo_utils import strutils

from ironic_neutron_sync import explain

GROUP = 'neutron_sync'
#: Our network interfaces, each with the stock one that it extends.
INTERFACES = {'neutron-sync': 'neutron', 'flat-sync': 'flat'}


class Mode(enum.StrEnum):
    ENFORCE = 'enforce'
    WARN = 'warn'
    OFF = 'off'


class BadSetting(ValueError):
    """A value is unusable; the message names its option."""


_MODE = types.String(
    quotes=True,
    ignore_case=True,
    choices=[
        ('enforce', 'Wait, and fail the operation if the wait fails.'),
        ('warn', 'Wait, record a failure in node history, and go on.'),
        ('off', 'Do not wait.'),
    ],
)
_DAY = 86400
_TIMEOUT = types.Float(min=1, max=_DAY)

OPTS = [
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
        default=600,
        mutable=True,
        help='Seconds for one whole wait. Keep it below '
        '``[conductor]deploy_callback_timeout``. A node overrides this with '
        '``driver_info/neutron_sync_timeout``.',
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
        help="How many of one node's ports are created or bound at a time. "
        'Mechanism drivers that configure the switch inside the request '
        'then work in parallel; 1 binds one port after the other.',
    ),
]

#: For the network interfaces' ``get_properties``.
NODE_PROPERTIES = {
    'neutron_sync_mode': 'One of enforce, warn and off. Optional; defaults '
    'to [neutron_sync]mode.',
    'neutron_sync_timeout': "Seconds for one wait for the node's Neutron "
    'ports. Optional; defaults to [neutron_sync]timeout.',
}


@dataclasses.dataclass(frozen=True)
class Settings:
    mode: Mode
    timeout: float
    poll_interval: float
    bind_concurrency: int

    def for_node(self, driver_info: Mapping[str, Any]) -> 'Settings':
        """Apply a node's overrides, or raise BadSetting."""
        mode = _override(driver_info, 'neutron_sync_mode', _MODE)
        if mode is None:
            enforced = _override(driver_info, 'fail_on_binding_failure', _bool)
            mode = Mode.OFF if enforced is False else self.mode
        timeout = _override(driver_info, 'neutron_sync_timeout', _TIMEOUT)
        return dataclasses.replace(
            self, mode=Mode(mode.lower()), timeout=timeout or self.timeout
        )


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    """For oslo-config-generator."""
    return [(GROUP, OPTS)]


def load(conf: cfg.ConfigOpts) -> Settings:
    """Read the options, or raise BadSetting."""
    if GROUP not in conf:  # Registering empties the cache of all options.
        conf.register_opts(OPTS, group=GROUP)
    values = {opt.name: _option(conf, opt.name) for opt in OPTS}
    return Settings(**{**values, 'mode': Mode(values['mode'].lower())})


def _option(conf: cfg.ConfigOpts, name: str) -> Any:
    try:
        return _number_given(conf[GROUP][name])
    except (cfg.Error, ValueError) as exc:
        # oslo.config puts the repr of the value's location before the reason.
        reason = str(exc).rpartition('is not valid: ')[2]
        raise BadSetting(f'[{GROUP}]{name} is not valid: {reason}') from None


def _override(driver_info: Mapping[str, Any], key: str, convert: Any) -> Any:
    value = driver_info.get(key)
    if value is None or not (text := str(value).strip()):
        return None
    try:
        return _number_given(convert(text))
    except ValueError as exc:
        raise BadSetting(
            f'driver_info/{key} is not valid: {explain.plain(exc, 200)}'
        ) from None


def _number_given(value: Any) -> Any:
    # oslo.config lets an empty number through as None, and "nan" as itself.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        raise ValueError('a number is needed')
    return value


def _bool(text: str) -> bool:
    return bool(strutils.bool_from_string(text, strict=True))

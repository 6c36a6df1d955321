"""The checks that need only ironic.conf."""

from collections.abc import Iterable, Iterator
import importlib.metadata

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import releases
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds

_NETWORK_INTERFACES = 'ironic.hardware.interfaces.network'
_API_MIDDLEWARE = 'ironic.api.middleware'
_MIDDLEWARE = 'neutron-sync'


def interfaces(config: cfg.ConfigOpts, gating: bool) -> verdicts.Verdicts:
    enabled = config.enabled_network_interfaces
    if unknown := _first_unknown(enabled, _NETWORK_INTERFACES):
        yield verdicts.fail(
            f'No network interface is named "{unknown}", so the conductor '
            'will not start.',
            'Correct [DEFAULT]enabled_network_interfaces. A comment needs a '
            'line of its own.',
        )
        return
    ours = [name for name in conf.INTERFACES if name in enabled]
    if not ours:
        yield verdicts.fail(
            'Neither neutron-sync nor flat-sync is enabled.',
            'In [DEFAULT]enabled_network_interfaces, add neutron-sync if you '
            'use neutron, and flat-sync if you use flat.',
        )
        return
    yield verdicts.ok(f'Enabled: {", ".join(ours)}.')
    for name, stock in conf.INTERFACES.items():
        if name in ours and stock not in enabled and not gating:
            yield verdicts.warn(
                f'{stock} is not enabled, so nodes still on it cannot be '
                'used, and "adopt --revert" cannot move any back.',
                f'Keep {stock} in [DEFAULT]enabled_network_interfaces.',
            )


def _first_unknown(names: Iterable[str], group: str) -> str | None:
    known = importlib.metadata.entry_points(group=group).names
    return next(
        (explain.plain(n) for n in names if n and n not in known), None
    )


def gating(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> verdicts.Verdicts:
    """Say whether nodes on the stock interfaces wait."""
    option = f'[{conf.GROUP}]gate_stock_interfaces'
    if not settings.gate_stock_interfaces:
        yield verdicts.ok(
            f'Nodes on neutron and flat are not gated: {option} is off.'
        )
        return
    enabled = config.enabled_network_interfaces
    twins = {s: twin for twin, s in conf.INTERFACES.items() if s in enabled}
    stock = ' and '.join(twins)
    if missing := [twin for twin in twins.values() if twin not in enabled]:
        yield verdicts.fail(
            f'{option} is on, but needs the twin of each stock interface.',
            f'Add {" and ".join(missing)} to '
            '[DEFAULT]enabled_network_interfaces.',
        )
    elif not twins:
        yield verdicts.ok('Neither neutron nor flat is enabled.')
    elif settings.mode is holds.Mode.OFF:
        yield verdicts.warn(
            f'Nodes on {stock} are not gated: {option} is on, but the mode is '
            'off.',
            f'Set [{conf.GROUP}]mode = enforce.',
        )
    else:
        yield verdicts.ok(f'Nodes on {stock} are gated.')


def default_interface(
    config: cfg.ConfigOpts, gating: bool
) -> verdicts.Verdicts:
    default = config.default_network_interface
    shown = explain.plain(
        default or 'the first enabled of flat, neutron and noop'
    )
    # An empty value is an error too: Ironic reads it as a name.
    if default not in (None, *config.enabled_network_interfaces):
        yield verdicts.fail(
            f'"{explain.plain(default)}" is the default but is not enabled.',
            'Correct or remove [DEFAULT]default_network_interface.',
        )
    elif not gating and default in (None, *conf.INTERFACES.values()):
        yield verdicts.warn(
            f'New nodes get {shown}, a stock interface.',
            f'Set [{conf.GROUP}]gate_stock_interfaces = true. Or, once the '
            'fleet is adopted, set [DEFAULT]default_network_interface to '
            'neutron-sync or flat-sync.',
        )
    else:
        yield verdicts.ok(f'New nodes get {shown}.')


def middleware(
    config: cfg.ConfigOpts, quirks: releases.Quirks
) -> verdicts.Verdicts:
    if 'middleware' not in config.api:
        config.register_opt(cfg.ListOpt('middleware', default=[]), 'api')
    listed = _MIDDLEWARE in config.api.middleware
    if not quirks.middleware:
        text = 'This Ironic has no [api]middleware, so polling does the job.'
        remedy = 'Remove the option; it has no effect.'
        yield verdicts.warn(text, remedy) if listed else verdicts.ok(text)
    elif unknown := _first_unknown(config.api.middleware, _API_MIDDLEWARE):
        yield verdicts.fail(
            f'No middleware is named "{unknown}", so the API will not start.',
            'Correct [api]middleware. A comment needs a line of its own.',
        )
    elif listed:
        yield verdicts.ok("Neutron's events are passed to the conductors.")
    else:
        yield verdicts.ok(
            "Neutron's events are not used. Polling is as safe, and up to "
            'one poll_interval slower.'
        )


def mode(config: cfg.ConfigOpts, settings: conf.Settings) -> verdicts.Verdicts:
    if settings.mode is not holds.Mode.ENFORCE:
        yield verdicts.warn(
            f'The mode is {settings.mode}, so a node is powered on even if '
            'its ports are not ready. That can be less safe than stock '
            'Ironic, which fails some of those operations.',
            'Set [neutron_sync]mode = enforce.',
        )
    elif not config_files.option(
        config, 'neutron', 'fail_on_port_binding_failure', default=True
    ):
        yield verdicts.warn(
            '[neutron]fail_on_port_binding_failure = false has no effect on '
            'a gated node: a failed wait fails the operation.',
            'Remove it. For a node whose ports never become ACTIVE, set '
            'driver_info/neutron_sync_mode=warn.',
        )
    else:
        yield verdicts.ok('A failed wait fails the operation.')


def timeouts(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> verdicts.Verdicts:
    found = list(_contradictions(config, settings))
    text = f"A wait of {settings.timeout:g} s fits within Ironic's limits."
    yield from found or [verdicts.ok(text)]


def _contradictions(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> verdicts.Verdicts:
    ours = f'[neutron_sync]timeout ({settings.timeout:g} s)'
    for name in conf.CALLBACK_TIMEOUTS:
        limit = config_files.option(config, 'conductor', name)
        if limit and settings.timeout >= limit:
            yield verdicts.fail(
                f'{ours} is not below [conductor]{name} ({limit} s), so '
                'Ironic fails a parked node first, naming no port.',
                'Lower the first or raise the second.',
            )
    for group, name in _swift_lifetimes(config):
        lifetime = config_files.option(config, group, name)
        if lifetime and settings.timeout >= lifetime:
            yield verdicts.warn(
                f'A Swift temporary URL lasts {lifetime} s, and can expire '
                f'during a wait of {ours}.',
                f'Raise [{group}]{name} above the timeout plus a boot.',
            )
    if settings.poll_interval >= settings.timeout:
        yield verdicts.warn(
            f'With no event, a wait lasts the whole of {ours}.',
            'Lower [neutron_sync]poll_interval.',
        )


def _swift_lifetimes(config: cfg.ConfigOpts) -> Iterator[tuple[str, str]]:
    """The options that set how long Swift URLs made before the gate last."""
    if (
        config_files.option(config, 'agent', 'image_download_source')
        == 'swift'
    ):
        yield 'glance', 'swift_temp_url_duration'
    if config_files.option(config, 'redfish', 'use_swift'):
        yield 'redfish', 'swift_object_expiry_timeout'
    if config_files.option(config, 'deploy', 'configdrive_use_object_store'):
        yield 'conductor', 'configdrive_swift_temp_url_duration'


def parking(config: cfg.ConfigOpts) -> verdicts.Verdicts:
    cost = 'each holds a conductor worker and cannot be aborted.'
    disallowed = config_files.option(config, 'api', 'disallow_deploy_steps')
    barred = [
        s
        for gate in holds.GATES
        if (s := f'network.{gate}') in (disallowed or ())
    ]
    forgetful = not config.ipmi.disable_boot_timeout
    if forgetful:
        yield verdicts.warn(
            'With [ipmi]disable_boot_timeout false, IPMI nodes wait in '
            f'place: {cost}',
            'Set it to true if your BMCs accept that, or allow for that in '
            '[conductor]workers_pool_size.',
        )
    if barred:
        yield verdicts.warn(
            f'Without {" and ".join(barred)}, deploys wait in place: {cost}',
            'Take the network steps out of [api]disallow_deploy_steps.',
        )
    if not (barred or forgetful):
        yield verdicts.ok('Nodes can wait with no worker and no lock.')

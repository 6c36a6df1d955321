"""The checks that need only ironic.conf."""

from collections.abc import Iterable, Iterator
import importlib.metadata

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import explain
from ironic_neutron_sync import releases
from ironic_neutron_sync import stored
from ironic_neutron_sync.cli import config_files
from ironic_neutron_sync.cli import verdicts

_NETWORK_INTERFACES = 'ironic.hardware.interfaces.network'
_API_MIDDLEWARE = 'ironic.api.middleware'
_MIDDLEWARE = 'neutron-sync'

_Verdicts = Iterator[verdicts.Verdict]


def interfaces(config: cfg.ConfigOpts) -> _Verdicts:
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
        if name in ours and stock not in enabled:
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


def default_interface(config: cfg.ConfigOpts) -> _Verdicts:
    default = config.default_network_interface
    shown = explain.plain(
        default or 'the first enabled of flat, neutron and noop'
    )
    if default and default not in config.enabled_network_interfaces:
        yield verdicts.fail(
            f'{shown} is the default but is not enabled.',
            'Correct [DEFAULT]default_network_interface.',
        )
    elif not default or default in conf.INTERFACES.values():
        yield verdicts.warn(
            f'New nodes get {shown}, a stock interface.',
            'Once the fleet is adopted, set '
            '[DEFAULT]default_network_interface to neutron-sync or '
            'flat-sync, and restart Ironic.',
        )
    else:
        yield verdicts.ok(f'New nodes get {shown}.')


def middleware(config: cfg.ConfigOpts, release: int) -> _Verdicts:
    if 'middleware' not in config.api:
        config.register_opt(cfg.ListOpt('middleware', default=[]), 'api')
    listed = _MIDDLEWARE in config.api.middleware
    if release < releases.FIRST_WITH_MIDDLEWARE:
        text = f'Ironic {release} has no [api]middleware, so waits are polled.'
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
        yield verdicts.warn(
            "Neutron's events are not used, so waits are polled.",
            f'Add {_MIDDLEWARE} to [api]middleware where the API runs.',
        )


def spelling(config: cfg.ConfigOpts) -> _Verdicts:
    """oslo.config passes over what it does not know, and a default applies."""
    known = [opt.name for opt in conf.OPTS]
    for section, names in config_files.sections(config):
        if section.lower().replace('-', '_') != conf.GROUP:
            continue
        if section.lower() != conf.GROUP:
            yield verdicts.fail(
                f'The section [{section}] is ignored.',
                f'Name it [{conf.GROUP}].',
            )
        elif unknown := [name for name in names if name not in known]:
            yield verdicts.fail(
                f'[{conf.GROUP}]{explain.plain(unknown[0])} is ignored.',
                f'The options are {", ".join(known)}.',
            )


def mode(config: cfg.ConfigOpts, settings: conf.Settings) -> _Verdicts:
    if settings.mode is not conf.Mode.ENFORCE:
        yield verdicts.warn(
            f'The mode is {settings.mode}, so a node is powered on even if '
            'its ports are not ready.',
            'Set [neutron_sync]mode = enforce when you are ready.',
        )
    elif not config.neutron.fail_on_port_binding_failure:
        yield verdicts.warn(
            '[neutron]fail_on_port_binding_failure = false has no effect on '
            'neutron-sync and flat-sync: a failed wait fails the operation.',
            'To go on regardless, set [neutron_sync]mode = warn.',
        )
    else:
        yield verdicts.ok('A failed wait fails the operation.')


def timeouts(config: cfg.ConfigOpts, settings: conf.Settings) -> _Verdicts:
    found = list(_contradictions(config, settings))
    text = f"A wait of {settings.timeout:g} s fits within Ironic's limits."
    yield from found or [verdicts.ok(text)]


def _contradictions(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> _Verdicts:
    ours = f'[neutron_sync]timeout ({settings.timeout:g} s)'
    limit = config.conductor.deploy_callback_timeout
    if limit and settings.timeout >= limit:
        yield verdicts.fail(
            f'{ours} is not below [conductor]deploy_callback_timeout ({limit} '
            's), so Ironic fails a parked node first, naming no port.',
            'Lower the first or raise the second.',
        )
    for group, name in _swift_lifetimes(config):
        lifetime = config[group][name]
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
    """The options that limit URLs made before the provisioning gate."""
    if config.agent.image_download_source == 'swift':
        yield 'glance', 'swift_temp_url_duration'
    if config.redfish.use_swift:
        yield 'redfish', 'swift_object_expiry_timeout'
    if config.deploy.configdrive_use_object_store:
        yield 'conductor', 'configdrive_swift_temp_url_duration'


def parking(config: cfg.ConfigOpts) -> _Verdicts:
    cost = 'each holds a conductor worker and cannot be aborted.'
    # Ironic 32.0.0 and 35.0.0 do not have this option.
    disallowed = getattr(config.api, 'disallow_deploy_steps', None) or ()
    barred = [
        s for gate in stored.GATES if (s := f'network.{gate}') in disallowed
    ]
    if config.pxe.boot_retry_timeout:
        yield verdicts.warn(
            f'With [pxe]boot_retry_timeout set, deploys wait in place: {cost}',
            'Unset it, or allow for that in [conductor]workers_pool_size.',
        )
    if barred:
        yield verdicts.warn(
            f'Without {" and ".join(barred)}, deploys wait in place: {cost}',
            'Take the network steps out of [api]disallow_deploy_steps.',
        )
    if not barred and not config.pxe.boot_retry_timeout:
        yield verdicts.ok('Deploys can wait with no worker and no lock.')

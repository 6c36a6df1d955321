"""Whether a boot can be seen, and when a silent one is repeated."""

import os

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import script_sign
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import holds

_CALLBACK_TIMEOUTS = (
    *conf.CALLBACK_TIMEOUTS,
    'rescue_callback_timeout',
    'service_callback_timeout',
)
_AS_CONDUCTOR = "on the conductor's host or in its container, as its user"


def uses_neutrons_dhcp(config: cfg.ConfigOpts) -> bool:
    """Whether any node can take its boot file from Neutron's DHCP."""
    return config.dhcp.dhcp_provider == 'neutron' and any(
        map(inventory.boots_by_pxe, config.enabled_boot_interfaces)
    )


def dhcp(config: cfg.ConfigOpts) -> verdicts.Verdicts:
    """Say what no check can show, so that a clean table does not claim it."""
    if not uses_neutrons_dhcp(config):
        yield verdicts.ok(
            "Not checked: no node takes its boot file from Neutron's DHCP."
        )
        return
    yield verdicts.ok(
        'Not checked: ACTIVE does not prove that DHCP serves the boot file. '
        f'[neutron]port_setup_delay is {config.neutron.port_setup_delay} s; '
        'raise it if first boots are lost.'
    )


def script(config: cfg.ConfigOpts) -> verdicts.Verdicts:
    """Make the conductor's own probe, from this host and as this user."""
    if not any('ipxe' in name for name in config.enabled_boot_interfaces):
        yield verdicts.ok(
            'No iPXE boot interface is enabled, so only an agent can show '
            'that a node has booted.'
        )
        return
    root, url = config.deploy.http_root, config.deploy.http_url
    if root and url and not os.access(root, os.W_OK):
        yield verdicts.warn(
            'Not checked: [deploy]http_root is missing on this host, or this '
            'user may not write to it.',
            f'Run this {_AS_CONDUCTOR}.',
        )
    elif fault := script_sign.probe(root, url, config.webserver_verify_ca):
        yield verdicts.warn(
            f'From here, a fetch of a boot script cannot be seen: {fault}. If '
            'the conductor finds the same, an instance that boots by script '
            'is active at its power-on.',
            'Serve [deploy]http_root itself at [deploy]http_url, with no '
            f'cache and no noatime. Run this {_AS_CONDUCTOR}.',
        )
    else:
        yield verdicts.ok(
            'From here, a fetch through [deploy]http_url shows in '
            "[deploy]http_root. The nodes' route to it is not checked."
        )
    step = f'network.{holds.BOOT_STEP}'
    barred = config_files.option(config, 'api', 'disallow_deploy_steps')
    if step in (barred or ()):
        yield verdicts.warn(
            f'Without {step}, an instance that boots by script is active at '
            'its power-on, whether or not it boots.',
            'Take the network steps out of [api]disallow_deploy_steps.',
        )


def repeats(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> verdicts.Verdicts:
    found = list(_contradictions(config, settings))
    text = _when(settings, config.pxe.boot_retry_timeout)
    yield from found or [verdicts.ok(text)]


def _when(settings: conf.Settings, pxe_timeout: int | None) -> str:
    if settings.mode is not holds.Mode.ENFORCE or not settings.boot_retries:
        return 'The plugin repeats no boot.'
    if settings.boot_timeout:
        return (
            f'A boot is repeated after {settings.boot_timeout:g} s of silence.'
        )
    if pxe_timeout:
        return (
            'Where Ironic would repeat a boot, that happens after '
            f'[pxe]boot_retry_timeout ({pxe_timeout} s).'
        )
    return (
        "Only a deploy's boot is repeated, when Ironic's callback timeout "
        f'fires: [{conf.GROUP}]boot_timeout is not set.'
    )


def _contradictions(
    config: cfg.ConfigOpts, settings: conf.Settings
) -> verdicts.Verdicts:
    if not (seconds := settings.boot_timeout):
        return
    ours = f'[{conf.GROUP}]boot_timeout ({seconds:g} s)'
    if not settings.boot_retries:
        yield verdicts.warn(
            f'{ours} has no effect on repeats, as boot_retries is 0.',
            'Unset the first or raise the second.',
        )
        return
    for name in _CALLBACK_TIMEOUTS:
        limit = config_files.option(config, 'conductor', name)
        if limit and seconds >= limit:
            yield verdicts.warn(
                f'{ours} is not below [conductor]{name} ({limit} s), so '
                "Ironic's timeout comes first.",
                'Lower the first or raise the second.',
            )

"""Try, with the credentials in ``[neutron]``, what a deploy will ask for."""

from collections.abc import Iterator

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import credentials
from ironic_neutron_sync.cli.checks import ovn_checks
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.neutron import client

_PURPOSES = ('provisioning', 'cleaning', 'inspection', 'rescuing', 'servicing')
_GIVE_ROLE = (
    'Give the user in [neutron] the service role on its project. Under '
    "Neutron's default policy, admin is not enough."
)


def rows(
    config: cfg.ConfigOpts, settings: conf.Settings | None = None
) -> verdicts.Checks:
    """If Neutron cannot be read, skip the other rows: all would say so."""
    reached: list[neutron_api.Neutron] = []
    yield 'tls', credentials.tls_files(config, 'neutron')
    yield 'neutron', _read(config, reached)
    for api in reached:
        yield 'binding', _bind(api)
        yield 'networks', _networks(config, api)
        if settings and not settings.ovn:
            yield 'ovn', ovn_checks.proof_off(config, api)


def _read(
    config: cfg.ConfigOpts, reached: list[neutron_api.Neutron]
) -> verdicts.Verdicts:
    try:
        connection = credentials.connect(config, 'neutron', 'network')
        if clash := credentials.scope_clash(config, 'neutron'):
            remedy = 'Remove system_scope: Neutron wants a project.'
            yield verdicts.fail(clash, remedy)
            return
        timeout = credentials.timeout(config, 'neutron')
        api = neutron_api.Neutron(connection, timeout)
        visible = api.shows_bindings()
    except failures.CommandError as failure:
        yield verdicts.fail(str(failure), 'Correct [neutron] in ironic.conf.')
        return
    reached.append(api)
    if visible:
        yield verdicts.ok('Neutron answers, and shows the binding:* fields.')
    elif visible is None:
        yield verdicts.warn(
            'Neutron answers, but lists no port on which to try binding:*.',
            'If the cloud does have ports, see that the user in [neutron] '
            'has the service role.',
        )
    else:
        yield verdicts.fail(
            'Neutron hides the binding:* fields, so no wait can pass.',
            _GIVE_ROLE,
        )


def _bind(api: neutron_api.Neutron) -> verdicts.Verdicts:
    try:
        allowed = door.may_bind(api.client)
    except client.RequestFailed as exc:
        yield verdicts.fail(
            f'Neutron did not say whether Ironic may bind ports ({exc}).',
            "Look for the request in the Neutron server's log.",
        )
        return
    if allowed:
        yield verdicts.ok("Neutron's policy lets Ironic bind ports.")
    else:
        yield verdicts.fail(
            'Neutron refuses to bind a port for the user in [neutron], so '
            'deploys and cleanings will fail. By default that takes the '
            'service role.',
            _GIVE_ROLE,
        )


def _networks(
    config: cfg.ConfigOpts, api: neutron_api.Neutron
) -> verdicts.Verdicts:
    try:
        found = [
            verdict
            for purpose in _PURPOSES
            for check in (_network, _security_groups)
            for verdict in check(config, api, f'{purpose}_network')
        ]
    except failures.CommandError as failure:
        found = [verdicts.fail(str(failure), 'Run this again.')]
    yield from found or [verdicts.ok('Neutron has each one that is named.')]


def _network(
    config: cfg.ConfigOpts, api: neutron_api.Neutron, option: str
) -> verdicts.Verdicts:
    name = config_files.option(config, 'neutron', option)
    if not name:
        if option in _required(config):
            yield verdicts.warn(
                f'[neutron]{option} is not set, so only a node with '
                f'{option} in its driver_info can be deployed.',
                "Set it to a network's name or UUID.",
            )
        return
    count = 1 if api.has('networks', name) else len(api.networks_named(name))
    shown = f'[neutron]{option} is "{explain.plain(name)}"'
    if not count:
        yield verdicts.fail(
            f'{shown}, but Neutron shows Ironic no such network.',
            'Correct it. Case matters, and a comment needs a line of its own.',
        )
    elif count > 1:
        yield verdicts.fail(
            f'{shown}, and {count} networks have that name.', 'Give the UUID.'
        )


def _required(config: cfg.ConfigOpts) -> Iterator[str]:
    """The networks that Ironic needs for a deploy, even with cleaning off."""
    enabled = config.enabled_network_interfaces
    families = {conf.INTERFACES.get(name, name) for name in enabled}
    if 'neutron' in families:
        yield 'provisioning_network'
    if families & {'neutron', 'flat'}:
        yield 'cleaning_network'


def _security_groups(
    config: cfg.ConfigOpts, api: neutron_api.Neutron, network: str
) -> verdicts.Verdicts:
    option = f'{network}_security_groups'
    for group in config_files.option(config, 'neutron', option) or ():
        if not api.has('security-groups', group):
            yield verdicts.fail(
                f'[neutron]{option} has "{explain.plain(group)}", but Neutron '
                'shows Ironic no security group with that UUID.',
                'Correct it. Ironic does not take a name here.',
            )

"""Whether the OVN proof can work, or is off where it is needed."""

import contextlib
import sys
from typing import TYPE_CHECKING

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli.checks import boot_checks
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.neutron import client

if TYPE_CHECKING:
    from ironic_neutron_sync.ovn import reader

# Signs that Neutron runs ML2/OVN. Both are tried: only an admin can list
# agents, and the ports exist only where OVN serves metadata.
_SIGNS = {
    'ports': ('device_owner', ['network:distributed']),
    'agents': (
        'agent_type',
        ['OVN Controller Gateway agent', 'OVN Controller agent'],
    ),
}


def proof_off(
    config: cfg.ConfigOpts, api: neutron_api.Neutron
) -> verdicts.Verdicts:
    if not boot_checks.uses_neutrons_dhcp(config):
        yield verdicts.ok(
            'The OVN proof is off, and is not needed: no node takes its boot '
            "file from Neutron's DHCP."
        )
    elif any(_shows(api, kind, *sign) for kind, sign in _SIGNS.items()):
        yield verdicts.warn(
            'Neutron runs on OVN, where ACTIVE does not show that the boot '
            'file is served, and the OVN proof is off.',
            f'Set [{conf.GROUP}]ovn_nb_connection and ovn_sb_connection. '
            'Where DHCP agents serve bare metal beside OVN, ACTIVE may come '
            'before them too: there, set [neutron]port_setup_delay.',
        )
    else:
        yield verdicts.ok(
            'The OVN proof is off, and Neutron shows no sign of OVN.'
        )


def _shows(
    api: neutron_api.Neutron, kind: str, field: str, values: list[str]
) -> bool:
    query = {field: values, 'fields': field, 'limit': 1}
    try:
        found = api.client.request('GET', f'/{kind}', params=query)
    except client.RequestFailed:
        return False
    return any(each.get(field) in values for each in found.get(kind, ()))


def databases(settings: conf.Ovn) -> verdicts.Verdicts:
    try:
        from ironic_neutron_sync.ovn import reader

        source = reader.Reader(settings)
    except ImportError as exc:
        yield verdicts.fail(
            f'The OVN options are set, but {sys.executable} lacks the ovn '
            f'extra ({exc}), so the conductor will not start.',
            'Install ironic-neutron-sync[ovn] beside the conductor.',
        )
    except conf.BadSetting as exc:
        yield verdicts.fail(
            f'{exc}.', 'Correct it: the conductor will not start.'
        )
    else:
        with contextlib.closing(source):
            yield from _try_both(source, settings.barrier)


def _try_both(
    source: 'reader.Reader', barrier: conf.BarrierUse
) -> verdicts.Verdicts:
    from ironic_neutron_sync.ovn import database

    for side, each in ('sb', source.south), ('nb', source.north):
        try:
            source.try_reading(each)
        except database.DatabaseUnavailable as exc:
            yield verdicts.fail(
                f'{exc}.',
                f'Correct [{conf.GROUP}]ovn_{side}_connection, which must '
                'list every member of a cluster, or the TLS files beside it.',
            )
            if each is source.north:
                return
        else:
            yield verdicts.ok(f'{each.title} answers at {each.member}.')
    if barrier == conf.BarrierUse.READ_ONLY:
        yield verdicts.ok('The barrier is read-only, and waits for Neutron.')
        return
    try:
        # Try a write that matches no row, to see whether writes are allowed.
        source.increment(seen=-1)
    except database.DatabaseUnavailable as exc:
        yield verdicts.fail(
            f'{exc}.',
            'Use a connection that may write, or set '
            f'[{conf.GROUP}]ovn_barrier = read-only.',
        )
    else:
        yield verdicts.ok('nb_cfg may be incremented.')

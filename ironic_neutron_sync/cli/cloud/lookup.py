"""Find the Neutron resources that a user has named."""

from collections.abc import Mapping, Sequence
import contextlib

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client


def known_by(kind: kinds.Kind) -> str:
    """The field that a user can give instead of the UUID."""
    floating = kind is kinds.Kind.FLOATING_IP
    return 'floating_ip_address' if floating else 'name'


def expectations(
    neutron: neutron_api.Neutron, names: Mapping[kinds.Kind, Sequence[str]]
) -> list[rules.Expectation]:
    """Each resource once, or CommandError if one does not exist."""
    found = (
        _find(neutron, kind, name.strip())
        for kind in names
        for name in names[kind]
    )
    wanted = {want.key: want for want in found}
    # This first read is not retried, so that a wrong address shows at once.
    seen = neutron.observe(wanted)
    for key, want in wanted.items():
        if seen.get(key) is rules.UNSUPPORTED:
            raise _unsupported(want.kind)
    if missing := [want for key, want in wanted.items() if key not in seen]:
        raise _unknown(missing[0].kind, explain.names(missing))
    return list(wanted.values())


def _find(
    neutron: neutron_api.Neutron, kind: kinds.Kind, name: str
) -> rules.Expectation:
    with contextlib.suppress(ValueError):
        return rules.Expectation(name, kind=kind)
    quoted = f'"{explain.plain(name)}"'
    query = {known_by(kind): name, 'fields': ['id']}
    try:
        found = neutron.client.list(kinds.TRAITS[kind].path, query)
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise failures.of_service('Neutron', exc) from None
        # Check that this is Neutron: any web server can answer 404.
        neutron.shows_bindings()
        raise _unsupported(kind) from None
    if not found:
        raise _unknown(kind, f'{kind} {quoted}')
    if len(found) > 1:
        raise failures.CommandError(
            f'{len(found)} {kind}s are named {quoted}. Give the UUID.'
        )
    label = '' if kind is kinds.Kind.PORT else name
    return rules.Expectation(found[0]['id'], kind=kind, label=label)


def _unknown(kind: kinds.Kind, what: str) -> failures.CommandError:
    hint = ' For a node, use --node.' if kind is kinds.Kind.PORT else ''
    return failures.CommandError(
        f'Neutron has no {what} that these credentials may see.{hint}'
    )


def _unsupported(kind: kinds.Kind) -> failures.CommandError:
    return failures.CommandError(
        f'This Neutron has no extension for a {kind}. '
        f'{explain.advice(rules.Cause.UNSUPPORTED)}'
    )

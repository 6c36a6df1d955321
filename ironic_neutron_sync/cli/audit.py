"""``audit``: what has gone wrong silently, with or without the plugin."""

import argparse
from collections.abc import Iterable, Sequence
import itertools
import logging

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import cloud as clouds
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import findings
from ironic_neutron_sync.cli import inventory
from ironic_neutron_sync.cli import neutron_api
from ironic_neutron_sync.cli import progress

LOG = logging.getLogger(__name__)


class Audit(base.Table):
    """List ports that are down, left behind or still bound."""

    columns = ('Node', 'Problem', 'Port', 'Link', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        clouds.add_arguments(parser)
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        cloud = clouds.connect(args)
        with progress.shown('Reading Ironic and Neutron') as say:
            nodes = cloud.ironic.nodes()
            _check_sight(cloud.neutron)
            found = _survey(cloud, nodes)
            if found:
                # The two services cannot be read at one instant, so an
                # operation that began in between looks like a fault, once.
                say('Looking again at what was found')
                first = {finding[:3] for finding in found}
                nodes = cloud.ironic.nodes()
                found = [f for f in _survey(cloud, nodes) if f[:3] in first]
        judged = sum(map(findings.at_rest, nodes))
        LOG.info(
            'Problems: %d. Nodes audited: %d. Left out as busy, failed or in '
            'rescue: %d.',
            len(found),
            judged,
            len(nodes) - judged,
        )
        if found:
            self.code = failures.Exit.NO
        return sorted(found)


def _check_sight(neutron: neutron_api.Neutron) -> None:
    """Credentials that see too little would find nothing left behind."""
    visible = neutron.shows_bindings()
    if visible is False:
        raise neutron_api.hidden()
    if visible is None:
        LOG.warning('Neutron shows these credentials no port at all.')


def _survey(
    cloud: clouds.Cloud, nodes: Sequence[inventory.Node]
) -> list[findings.Finding]:
    nics = cloud.ironic.nics(nodes)
    resting = [node for node in nodes if findings.at_rest(node)]
    wanted = [(n, findings.tenant_ports(n, nics[n.uuid])) for n in resting]
    ids = [port.port_id for _, ports in wanted for port in ports]
    seen = cloud.neutron.observe_bound(ids)
    fields = findings.PORT_FIELDS
    suspects = itertools.chain(
        cloud.neutron.bound_to([node.uuid for node in resting], fields),
        cloud.neutron.ports(fields, device_owner=findings.BOOT_OWNER),
    )
    return [
        *(f for n, ps in wanted for f in findings.not_active(n, ps, seen)),
        *findings.strays(nodes, nics, {p['id']: p for p in suspects}.values()),
    ]

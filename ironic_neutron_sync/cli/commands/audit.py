"""``audit``: what has gone wrong silently, with or without the plugin."""

import argparse
import collections
from collections.abc import Collection, Iterable, Iterator, Sequence
import logging

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import link_findings
from ironic_neutron_sync.cli.nodes import node_search
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import repair_policy
from ironic_neutron_sync.cli.nodes import repairs
from ironic_neutron_sync.cli.nodes import survey

LOG = logging.getLogger(__name__)

_COLUMNS = ('Node', 'Problem', 'Port', 'Link', 'Detail')
_READING = 'Reading Ironic and Neutron'


class Audit(base.Table):
    """Find where Ironic's records and Neutron's ports disagree, and repair."""

    columns: Sequence[str] = _COLUMNS

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        node_search.add_nodes(parser)
        parser.add_argument(
            '--fix', action='store_true', help='print the plan of repairs'
        )
        parser.add_argument(
            '--apply', action='store_true', help='with --fix, carry it out'
        )
        parser.add_argument(
            '--boot-network',
            action='append',
            default=[],
            metavar='NETWORK',
            help='name or UUID of a network that Ironic boots ramdisks on, '
            'to tell its boot ports by; can be repeated',
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        if parsed_args.fix:
            self.columns = (*_COLUMNS, 'Fix', 'Result', 'Undo')
        return super().run(parsed_args)

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        if args.apply and not args.fix:
            raise failures.CommandError('--apply goes with --fix.')
        cloud = access.connect(self.app.options)
        with progress.shown(_READING) as say:
            networks = survey.network_ids(cloud.neutron, args.boot_network)
            named = node_search.nodes(cloud.ironic, args.nodes, say)
            found = _find(
                cloud, {n.uuid for n in named}, networks, args.fix, say
            )
            if _problems(found):
                self.code = failures.Exit.NO
            if args.apply:
                yield from self._apply(cloud, found, networks, say)
            elif args.fix:
                yield from (_row(finding, None) for finding in found)
                LOG.info(
                    'Nothing was changed. Add --apply to carry this out. The '
                    'plan checks your right to unbind ports, and no other.'
                )
            else:
                yield from ((*each[:4], each.detail) for each in found)

    def _apply(
        self,
        cloud: access.Cloud,
        found: Sequence[findings.Finding],
        networks: Collection[str],
        say: progress.Say,
    ) -> Iterator[base.Row]:
        work = {
            f: repairs.PortRepair(cloud, f, networks) for f in found if f.fix
        }
        try:
            for number, (finding, repair) in enumerate(work.items(), 1):
                say(f'Repair {number} of {len(work)}: {finding.node}')
                repair.run()
        finally:
            # However the run ends, the table tells what it has changed.
            results = collections.Counter(r.result for r in work.values())
            counts = ', '.join(f'{n} {word}' for word, n in results.items())
            LOG.info('Repairs: %s.', counts or 'none')
            if results['fixed'] == _problems(found):
                self.code = failures.Exit.OK
            yield from (_row(f, work.get(f)) for f in found)


def _row(
    finding: findings.Finding, repair: repairs.PortRepair | None
) -> base.Row:
    if repair:
        told = repair.detail, str(finding.fix), repair.result, repair.undo
    elif finding.fix:
        told = finding.detail, str(finding.fix), 'planned', ''
    else:
        told = finding.detail, '', 'left', ''
    return finding.node, finding.problem, finding.port, finding.link, *told


def _problems(found: Iterable[findings.Finding]) -> int:
    return sum(each.problem not in findings.NOTICES for each in found)


def _within_rights(
    cloud: access.Cloud, found: list[findings.Finding]
) -> list[findings.Finding]:
    """Plan no unbind that Neutron would refuse."""
    unbind = repair_policy.Fix.UNBIND
    if all(each.fix is not unbind for each in found):
        return found
    if not (refusal := door.refusal(cloud.neutron.client)):
        return found
    LOG.warning('%s', refusal)
    return [
        each._replace(fix=None, advice=f'{each.advice} {refusal}')
        if each.fix is unbind
        else each
        for each in found
    ]


def _look(
    fleet: port_index.PortIndex, named: set[str], networks: Collection[str]
) -> list[findings.Finding]:
    found = [*findings.find(fleet, networks), *link_findings.find(fleet)]
    for node in fleet.nodes.values():
        found += findings.of_overrides(node)
    chosen = (each for each in found if not named or each.uuid in named)
    return sorted(chosen, key=lambda finding: finding[:4])


def _find(
    cloud: access.Cloud,
    named: set[str],
    networks: Collection[str],
    to_fix: bool,
    say: progress.Say,
) -> list[findings.Finding]:
    # Read every node even so: a repair's safety depends on the others.
    fleet = survey.whole(cloud, lambda text: say(f'{_READING}. {text}'))
    found = _look(fleet, named, networks)
    if _problems(found):
        # Look again, and keep what both looks find. An operation that began
        # between the reads of Ironic and Neutron looks like a fault once.
        first = {finding.key for finding in found}
        del fleet  # Two at once would double the memory.
        fleet = survey.whole(
            cloud, lambda text: say(f'{_READING} again. {text}')
        )
        found = [f for f in _look(fleet, named, networks) if f.key in first]
    if fleet.may_be_two_clouds():
        found = findings.without_detaches(found)
    if to_fix:
        found = _within_rights(cloud, found)
    if not (fleet.complete or named):
        LOG.warning(
            'The ports of deleted nodes were not looked for. %s',
            ironic_api.PARTIAL_VIEW,
        )
    nodes = [n for n in fleet.nodes.values() if not named or n.uuid in named]
    if hidden := sum(node.info_hidden for node in nodes):
        LOG.warning(
            'Unproven links were not looked for on %d of the nodes, as these '
            'credentials may not read driver_internal_info.',
            hidden,
        )
    judged = sum(map(findings.judged, nodes))
    LOG.info(
        'Problems: %d. Repairable with --fix: %d. Nodes audited: %d. Left out '
        'as locked: %d. Unproven links: %d. No switch was read.',
        _problems(found),
        sum(bool(finding.fix) for finding in found),
        judged,
        len(nodes) - judged,
        sum(finding.problem == findings.UNPROVEN for finding in found),
    )
    return found

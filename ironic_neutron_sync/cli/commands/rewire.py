"""``rewire``: bind running servers' ports again, from their NICs' links."""

import argparse
import collections
from collections.abc import Iterable, Sequence
import dataclasses
import logging
import time

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import rewire_plan
from ironic_neutron_sync.cli.nodes import rewiring
from ironic_neutron_sync.cli.nodes import survey
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.neutron import client

LOG = logging.getLogger(__name__)

_NOT_RESTORED = ('partial', 'failed', 'unknown')
_GOOD = ('planned', 'rewired', 'idle')
_IN_DOUBT = (
    'The port is ACTIVE, but the unbind of an interrupted run may yet reach '
    'the switch.'
)


class Rewire(base.Table):
    """Set the switch ports of running servers again, with no reboot."""

    columns = ('Node', 'Port', 'Link', 'Result', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        parser.add_argument(
            'nodes', nargs='*', metavar='NODE', help='name or UUID'
        )
        parser.add_argument(
            '--switch',
            action='append',
            default=[],
            help='the servers on this switch, by its switch_info or switch_id',
        )
        parser.add_argument(
            '--apply',
            action='store_true',
            help='make the changes (default: only print the plan)',
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        if bool(args.nodes) + len(args.switch) != 1:
            raise failures.CommandError('Give either nodes or one --switch.')
        cloud = access.connect(self.app.options)
        with progress.shown('Reading Ironic and Neutron') as say:
            run = _RewireRun(cloud, args, say)
            try:
                if args.apply:
                    run.apply()
            finally:
                # However the run ends, the table tells what it has changed.
                rows = [row for plan in run.plans for row in plan.rows]
                results = collections.Counter(row.result for row in rows)
                counts = ', '.join(f'{n} {x}' for x, n in results.items())
                LOG.info('Results: %s.', counts or 'none')
                if results.keys() - _GOOD:
                    self.code = failures.Exit.NO
                yield from map(dataclasses.astuple, rows)
        if results['planned']:
            LOG.info(
                "Nothing was changed. Add --apply to carry this out. A port's "
                'traffic then stops for a moment, on all the links of a bond.'
            )


class _RewireRun:
    def __init__(
        self, cloud: access.Cloud, args: argparse.Namespace, say: progress.Say
    ) -> None:
        self._cloud, self._say = cloud, say
        nodes = cloud.ironic.nodes(args.nodes) if args.nodes else []
        fleet = survey.whole(cloud, say)
        if not fleet.complete:
            LOG.warning('%s', ironic_api.PARTIAL_VIEW)
        self._switch: set[str] = set()
        for name in args.switch:
            self._switch = rewire_plan.switch_called(name, fleet)
        if refusal := door.refusal(cloud.neutron.client):
            raise failures.CommandError(
                f'{refusal} Nothing was changed.', failures.Exit.SERVICE
            )
        # A driver may work on the switch inside the request.
        timeout = max(cloud.neutron.timeout, policy.LONGEST_WRITE)
        self._door = door.CommandDoor(
            client.Client(cloud.neutron.connection, timeout)
        )
        self._planner = rewire_plan.Planner(
            cloud, fleet, self._door, self._switch
        )
        self._batches = self._planner.batches(
            nodes or self._planner.on_switch()
        )
        self._in_doubt: list[rewire_plan.Vif] = []
        self.plans = list(map(self._planner.plan, self._batches))

    def apply(self) -> None:
        try:
            if all(map(self._rewire, range(len(self._batches)))):
                self._outlast_killed_run()
        finally:
            self._tell_what_is_left()

    def _rewire(self, index: int) -> bool:
        """False if a server is not restored, as the next would fare alike."""
        batch = self._batches[index]
        names = ', '.join(node.name for node in batch)
        title = f'{index + 1} of {len(self._batches)}, {names}'
        plan = rewiring.patiently(lambda: self._planner.plan_again(batch))
        self.plans[index] = plan
        vifs = [vif for vif in plan.vifs if vif.result == 'planned']
        doubtful = [vif for vif in vifs if vif.seconds_in_doubt]
        self._run(vifs, title)
        results = dict.fromkeys(row.result for row in plan.rows)
        LOG.info('%s: %s', title, ', '.join(results))
        for vif in doubtful:
            if vif.result == 'rewired':
                vif.result, vif.detail = 'unknown', _IN_DOUBT
                self._in_doubt.append(vif)
        return results.keys().isdisjoint(_NOT_RESTORED)

    def _outlast_killed_run(self) -> None:
        """A late unplug would leave a port ACTIVE, but with no VLAN."""
        for vif in self._in_doubt:
            name, seconds = vif.node.name, vif.seconds_in_doubt
            LOG.warning(
                '%s: %s It is rewired once more in %.0f s.',
                name,
                _IN_DOUBT,
                seconds,
            )
            self._say(f'{name}: waiting')
            time.sleep(seconds)
            self._run([vif], name)

    def _run(self, vifs: Sequence[rewire_plan.Vif], title: str) -> None:
        work = rewiring.patiently(
            lambda: [
                rewiring.Rewiring(self._cloud, self._door, vif, self._switch)
                for vif in vifs
            ]
        )
        rewiring.run(work, self._cloud, lambda x: self._say(f'{title}: {x}'))
        if any(each.outage for each in work):
            raise failures.CommandError(
                'Ironic or Neutron stopped answering.', failures.Exit.SERVICE
            )

    def _tell_what_is_left(self) -> None:
        vifs = [vif for plan in self.plans for vif in plan.vifs]
        broken = [vif for vif in vifs if vif.result in _NOT_RESTORED]
        for vif in broken:
            LOG.error(
                'Stopped at %s: port %s (%s) is not restored. %s By hand, put '
                'those switch ports on the VLAN that "openstack network show '
                '%s" gives.',
                vif.node.name,
                vif.port.id,
                vif.nic.label,
                vif.detail,
                vif.port.network,
            )
        if broken:
            # Name whole batches, whose old links may be one another's.
            plans = (p for p in self.plans if set(p.vifs) & set(broken))
            again = [vif for plan in plans for vif in plan.vifs]
            LOG.error('Once the cause is removed, run %s.', _command(again))
        if waiting := [vif for vif in vifs if vif.result == 'planned']:
            LOG.error('For the rest, run %s.', _command(waiting))
        for vif in waiting:
            vif.result = 'skipped'
            vif.detail = 'The run stopped before it came to this.'


def _command(vifs: Sequence[rewire_plan.Vif]) -> str:
    return node_ports.rewire({v.node.uuid: v.node for v in vifs}.values())

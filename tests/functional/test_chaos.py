"""A short chaos run, through its command."""

import re

from ironic_neutron_sync.lab.chaos import __main__ as command
from ironic_neutron_sync.lab.chaos import plan


def counts(output, label):
    (row,) = re.findall(rf'^\W+{label} +\W((?: +\d+ \W)+)$', output, re.M)
    return [int(number) for number in re.findall(r'\d+', row)]


def test_a_short_run_hits_parked_nodes_and_finds_no_violation(
    tmp_path, capsys
):
    status = command.main(['--deploys', '12', '--directory', str(tmp_path)])
    output = capsys.readouterr().out
    assert status == 0, output
    assert counts(output, 'all') == [12]
    assert counts(output, 'deployed')[0] >= len(plan.Outage)
    for outage in plan.Outage:
        times, on_parked_nodes, _ = counts(output, outage)
        assert times == on_parked_nodes == 1
    for noise in ('repeated', 'invented for a port being wired'):
        assert counts(output, noise)[0] > 0

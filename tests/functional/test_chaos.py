"""A short chaos run, through its command."""

import re

import pytest

from tests.lab.chaos import __main__ as command
from tests.lab.chaos import plan

pytestmark = pytest.mark.long

DEPLOYS = 4
# Its draws fail an early bind on several links, however the nodes interleave.
SEED = 4


def counts(output, label):
    (row,) = re.findall(rf'^\W+{label} +\W((?: +\d+ \W)+)$', output, re.M)
    return [int(number) for number in re.findall(r'\d+', row)]


def test_a_short_run_meets_every_fault_and_finds_no_violation(
    tmp_path, capsys
):
    status = command.main(
        [f'--deploys={DEPLOYS}', f'--seed={SEED}', f'--directory={tmp_path}']
    )
    output = capsys.readouterr().out
    assert status == 0, output
    assert counts(output, 'deploy')[0] == DEPLOYS
    for kind in set(plan.Kind) - {plan.Kind.ATTACH_ADOPTED}:
        _, done, repeated, *_ = counts(output, kind)
        assert done + repeated > 0, output
    # This one may fail, as long as it leaves the server's link alone.
    assert counts(output, plan.Kind.ATTACH_ADOPTED)[0] > 0
    struck = [counts(output, outage) for outage in plan.Outage]
    assert [times for times, _, _ in struck] == [1] * len(plan.Outage)
    assert sum(parked for _, _, parked in struck) > 0
    for fault in (
        'switch attempts: raise',
        'mishaps: late unplug',
        'Neutron requests: answer lost',
        'Neutron requests: not served',
        'repeated',
        'invented for a port being wired',
        *(f'links of {server} bystanders' for server in plan.Server),
        'links of active nodes',
        "ports that name a bystander's link",
        "tenants' own ports",
        'miscabled enrolments',
        "tenants' VLANs that an undeploy left",
    ):
        assert counts(output, fault)[0] > 0
    (planted,) = counts(output, 'leftovers planted')
    assert counts(output, 'repairs')[0] >= planted > 0
    assert counts(output, 'ports that had to stay')[0] > 0

"""Each Hold leaves its times, tries and outcome in history and the metrics."""

import collections
import time
import types

from ironic.common import pxe_utils
import pytest

from ironic_neutron_sync.model import summary
from ironic_neutron_sync.plugin import telemetry
from tests.plugin import operations as ops
from tests.plugin.world import neutron
from tests.plugin.world import ovn


@pytest.fixture
def metrics(monkeypatch):
    sent = collections.defaultdict(list)

    def send(name, value):
        sent[name].append(value)

    logger = types.SimpleNamespace(
        get_metric_name=str,
        send_timer=send,
        send_counter=send,
        send_gauge=send,
    )
    monkeypatch.setattr(telemetry, '_metrics', lambda: logger)
    return sent


def entries(node):
    return [summary.parse(e) for e in node.history(summary.EVENT_TYPE)]


def test_every_part_of_a_hold_is_timed(world, override, metrics):
    for name in 'ovn_nb_connection', 'ovn_sb_connection':
        override('neutron_sync', name, 'tcp:192.0.2.1:6641')
    # As networking-generic-switch does, inside the request.
    world.neutron.on_request = lambda method, kind: (
        method == 'POST' and world.clock.sleep(45)
    )
    world.neutron.switch['cleaning'] = 5
    world.ovn.findings['cleaning'] = ovn.LATE
    world.clock.later(53, world.ovn.findings.clear)
    node = ops.MANUAL.enroll(world)
    node.clean()
    world.run(10)
    (hold,) = entries(node)
    assert (hold.outcome, hold.tries, hold.bind) == ('passed', 1, 45)
    assert hold.active == pytest.approx(5, abs=1)
    assert hold.active + hold.proofs['ovn'] == pytest.approx(8, abs=0.3)
    assert hold.total == pytest.approx(53, abs=0.3)
    assert hold.ports[0].switches == ('02:00:00:00:00:01',)
    assert metrics['bind_time.cleaning'] == [45_000]
    assert metrics['hold_time.cleaning'] == [hold.total * 1000]
    assert metrics['active_time.cleaning'] == [hold.active * 1000]
    assert metrics['proof_time.ovn'] == [hold.proofs['ovn'] * 1000]
    assert metrics['power_on_time.cleaning'] == [hold.total * 1000]


@ops.each(ops.TENANT, ops.MANUAL)
@pytest.mark.parametrize(
    ('refusals', 'outcome'), [(3, 'passed'), (4, 'port_failed')]
)
def test_failed_binds_are_counted(world, metrics, op, refusals, outcome):
    node = op.enroll(world, driver_info={'neutron_sync_timeout': 14})
    world.neutron.flaky[op.network] = ['refused'] * refusals
    op.start(node)
    world.run(15)
    hold = next(e for e in entries(node) if e.phase == op.network)
    assert (hold.outcome, hold.tries) == (outcome, 4)
    assert sum(metrics['bind_retries']) == 3
    assert metrics[f'outcome.{outcome}']


def test_a_request_that_fails_for_good_is_an_outcome(world, metrics):
    world.neutron.faults.append(neutron.Fault('POST', 403, times=9))
    node = ops.MANUAL.enroll(world, instance_uuid=neutron.NETWORKS['tenant'])
    node.clean()
    (hold,) = entries(node)
    assert (node.state, hold.outcome) == ('clean failed', 'bind_failed')
    assert [(port.state, port.cause) for port in hold.ports] == [
        ('failed', 'refused')
    ]
    assert metrics['outcome.bind_failed'] == [1]


def test_a_hold_that_is_switched_off_is_an_outcome(world, override):
    node = ops.MANUAL.park(world)
    override('neutron_sync', 'mode', 'off')
    world.run(15)
    assert entries(node)[0].outcome == 'interrupted'


def test_a_resume_names_the_switch(world):
    node = ops.PROVISIONING.park(world)
    world.restart()
    world.neutron.release()
    world.run(15)
    assert ops.PROVISIONING.boots(node) == [['ACTIVE']]
    assert entries(node)[0].ports[0].switches == ('02:00:00:00:00:01',)


def test_a_download_is_not_time_to_active(world, monkeypatch):
    monkeypatch.setattr(
        pxe_utils, 'cache_ramdisk_kernel', lambda *_, **__: time.sleep(100)
    )
    node = ops.PROVISIONING.enroll(world)
    node.deploy()
    assert (entries(node)[0].active, entries(node)[0].total) == (0, 100)


def test_a_needed_port_that_stays_down_has_no_time_to_active(world):
    short = {'neutron_sync_timeout': 5}
    node = ops.RAMDISK.enroll(world, nics=({}, {}), driver_info=short)
    node.attach()
    world.neutron.hold(node.macs[1])
    node.deploy()
    world.run(10)
    (hold,) = entries(node)
    assert (hold.outcome, hold.active) == ('timed_out', None)


def test_a_second_wait_for_late_options_is_no_second_hold(
    world, override, metrics
):
    for name in 'ovn_nb_connection', 'ovn_sb_connection':
        override('neutron_sync', name, 'tcp:192.0.2.1:6641')
    world.neutron.switch['tenant'] = 4
    world.ovn.findings['tenant'] = ovn.LATE
    world.clock.later(10, world.ovn.findings.clear)
    in_place = {'ipmi_disable_boot_timeout': False}
    node = ops.RAMDISK.enroll(world, driver_info=in_place)
    node.deploy()
    assert len(entries(node)) == 1
    assert metrics['power_on_time.tenant'] == [pytest.approx(1e4, abs=300)]
    assert metrics['outcome.passed'] == [1]
    assert metrics['proof_time.ovn'] == [pytest.approx(6000, abs=1000)]

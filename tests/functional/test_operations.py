"""Start-up, reloading and metrics."""

import re
import time

import pytest

from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import site
from tests.functional import gates
from tests.functional import monitoring
from tests.functional import parkable
from tests.functional import wiring


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    return tmp_path_factory.mktemp('metrics')


@pytest.fixture(scope='module')
def exporting(make_module_lab, exported):
    return make_module_lab(ironic=monitoring.exporting_to(exported))


@pytest.fixture
def reload(lab):
    def reload(**options):
        lab.ironic_conf.update({'neutron_sync': options})
        gates.reload(lab)

    yield reload
    reload(**dict.fromkeys(lab.ironic_conf.options['neutron_sync']))


def ramdisk_deploy(lab, outcome):
    return gates.start(
        lab,
        'tenant',
        outcome,
        deploy_interface='ramdisk',
        driver_info=gates.ONE_TRY,
    )


def metrics(exported):
    text = ''.join(f.read_text() for f in exported.glob('*.metrics'))
    found = re.findall(r'^ironic_neutron_sync_(\w+){.*} (.+)', text, re.M)
    return {name: float(value) for name, value in found}


@pytest.mark.long
def test_the_metrics_reach_the_prometheus_exporter(exporting, exported):
    lab = exporting
    ramdisk_deploy(lab, 'refuse').wait_for('deploy failed')
    passing, held = (gates.park(lab, 'provisioning') for _ in range(2))
    with lab.faults.fail_port_reads():
        lab.wait_until(
            lambda: sum(r['faulted'] for r in gates.reads(lab, held.port)) > 1,
            'two failed reads',
        )
    lab.switch.release(passing.node)
    passing.node.wait_for('active')

    expected = {
        'outcome_passed': 2,
        'outcome_port_failed': 1,
        'hold_time_provisioning_call_count': 1,
        'hold_time_tenant_call_count': 2,
        'waits_in_progress': 1,
    }

    def complete():
        # The exporter may be rewriting the file, or be between two counters.
        found = metrics(exported)
        woken = sum(v for k, v in found.items() if k.startswith('woken_by_'))
        return expected.items() <= found.items() and woken == 2 and found

    final = lab.wait_until(complete, 'metrics')
    assert final['neutron_errors'] >= 2
    assert final['hold_time_provisioning_time'] > 0
    held.node.undeploy()


@pytest.fixture
def absent_ovn(exporting):
    lab = exporting

    def restart_with(address):
        names = 'ovn_nb_connection', 'ovn_sb_connection'
        lab.ironic_conf.update({'neutron_sync': dict.fromkeys(names, address)})
        lab.ironic.restart()  # SIGHUP does not change these.

    restart_with(f'unix:{lab.site.root}/no-ovn')
    yield
    restart_with(None)


@pytest.mark.long
def test_so_do_failed_reads_of_ovn(exporting, exported, absent_ovn):
    lab = exporting
    node = gates.park(lab, 'provisioning').node
    lab.wait_until(lambda: metrics(exported).get('ovn_errors'), 'the metric')
    node.undeploy()


def test_each_fact_has_one_log_line_and_one_history_entry(lab):
    passed, failed = (ramdisk_deploy(lab, how) for how in ('active', 'error'))
    passed.wait_for('active')
    failed.wait_for('deploy failed')
    for node, words in ((passed, 'ports ready'), (failed, 'went to ERROR')):
        for text in 'DHCP readiness', 'in all, and', words:
            assert len(gates.logged(lab, node, text)) == 1, text
            assert len(wiring.notes(node, text)) == 1, text
    assert len(gates.logged(lab, passed, 'Powered on')) == 1
    assert not gates.logged(lab, failed, 'Powered on')


def test_the_options_change_on_sighup(lab, reload):
    reload(mode='Warn', timeout=15, poll_interval=3600)
    node = wiring.deployable(lab)
    (vif,) = wiring.vifs(lab, node)
    lab.switch.set(node, 'never')
    began = time.time()
    node.deploy()
    (note,) = wiring.notes(node, 'Going on, as the mode is warn.')
    assert 'was still DOWN' in note
    *earlier, last = gates.reads(lab, vif)
    assert last.time >= began + 15
    # Polling would take 15 reads. Only one that is slow is sent again.
    assert len(earlier) < 7


@pytest.mark.long
def test_switching_the_mode_off_lets_parked_nodes_go(lab, reload):
    ends = {gates.park(lab, 'tenant').node: 'active'}
    ends |= {each.node: each.operation.done for each in parkable.park(lab)}
    reload(mode='off')
    for node, state in ends.items():
        assert node.wait_for(state).last_error is None
        assert wiring.notes(node, 'No longer waiting, as the mode is off.')


@pytest.mark.long
def test_a_bad_value_stops_start_up_and_is_named(exporting):
    """The last test of its lab, which it leaves without an Ironic."""
    lab = exporting
    lab.ironic.kill()
    lab.ironic_conf.update({'neutron_sync': {'poll_interval': 'often'}})
    lab.ironic.start(wait=False)
    waiting.until(
        lambda: (
            '[neutron_sync]poll_interval is not valid'
            in lab.ironic.log.read_text()
        ),
        'the complaint',
    )
    assert not site.answers(lab.ironic_url)

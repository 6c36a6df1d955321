"""Start-up, reloading and metrics."""

import re

import pytest

from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab import waiting
from tests.functional import gates


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    return tmp_path_factory.mktemp('metrics')


@pytest.fixture(scope='module')
def lab(make_module_lab, exported):
    return make_module_lab(
        ironic={
            'metrics': {'backend': 'collector'},
            'sensor_data': {
                'send_sensor_data': True,
                'enable_for_nodes': False,
                'interval': 1,
            },
            'oslo_messaging_notifications': {
                'driver': 'prometheus_exporter',
                'transport_url': 'fake://',
                'location': exported,
            },
        }
    )


@pytest.fixture
def reload(lab):
    def starts():
        return lab.ironic.log.read_text().count('Successfully started conduc')

    def reload(**options):
        """Ironic answers SIGHUP by replacing its worker process."""
        lab.ironic_conf.update({'neutron_sync': options})
        before = starts()
        lab.ironic.sighup()
        lab.wait_until(lambda: starts() > before, 'the reload')
        lab.ironic.start()

    yield reload
    reload(**dict.fromkeys(lab.ironic_conf.options['neutron_sync']))


def ramdisk_deploy(lab, outcome):
    return gates.start(lab, 'tenant', outcome, deploy_interface='ramdisk')


def test_the_metrics_reach_the_prometheus_exporter(lab, exported):
    ramdisk_deploy(lab, 'refuse').wait_for('deploy failed')
    passing, held = (gates.park(lab, 'provisioning') for _ in range(2))
    with lab.faults.fail_port_reads():
        gates.await_reads(lab, held.port)
    lab.switch.release(passing.node)
    passing.node.wait_for('active')

    def metrics():
        text = ''.join(f.read_text() for f in exported.glob('*.metrics'))
        found = re.findall(r'^ironic_neutron_sync_(\w+){.*} (.+)', text, re.M)
        return {name: float(value) for name, value in found}

    expected = {
        'outcome_passed': 2,
        'outcome_port_failed': 1,
        'wait_time_provisioning_call_count': 1,
        'wait_time_tenant_call_count': 2,
        'waits_in_progress': 1,
    }
    lab.wait_until(lambda: expected.items() <= metrics().items(), 'metrics')
    final = metrics()
    assert final['neutron_errors'] >= 2
    assert final['wait_time_provisioning_time'] > 0
    assert sum(v for k, v in final.items() if k.startswith('woken_by_')) == 2
    held.node.undeploy()


def test_an_outcome_has_one_log_line_and_one_history_entry(lab):
    passed, failed = (ramdisk_deploy(lab, how) for how in ('active', 'error'))
    passed.wait_for('active')
    failed.wait_for('deploy failed')
    log = lab.ironic.log.read_text().splitlines()
    for node, words in ((passed, 'ports ready'), (failed, 'went to ERROR')):
        (line,) = (
            line
            for line in log
            if ' ironic_neutron_sync.' in line and node.id in line
        )
        assert words in line
        assert sum(words in entry['event'] for entry in node.history()) == 1


def test_the_options_change_on_sighup(lab, reload):
    reload(mode='Warn', timeout=4, poll_interval=3600)
    node = lab.enroll(deploy_interface='ramdisk')
    vif = node.attach_vif()
    lab.switch.set(node, 'never')
    node.deploy()
    (note,) = gates.notes(node)
    assert 'was still DOWN' in note
    assert note.endswith('Going on, as the mode is warn.')
    assert len(gates.reads(lab, vif)) == 2


def test_switching_the_mode_off_lets_a_parked_node_go(lab, reload):
    node = gates.park(lab, 'tenant').node
    reload(mode='off')
    node.wait_for('active')
    assert gates.notes(node)[-1] == 'No longer waiting, as the mode is off.'


def test_a_bad_value_stops_start_up_and_is_named(lab):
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

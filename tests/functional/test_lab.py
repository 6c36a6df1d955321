"""The lab itself, proved with Ironic's stock interfaces."""

import pathlib
import signal
import subprocess
import sys

import pytest
import requests

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import waiting

# Turns off stock Ironic's wait, which looks at a port once in ten seconds.
NO_WAIT = {'fail_on_binding_failure': False}


@pytest.fixture(scope='module')
def stock(make_module_lab):
    return make_module_lab(plugin=False)


def steps_run(lab, node):
    records = lab.journal.records('agent', node=node)
    return [record['step'] for record in records if record['step']]


def bind(lab, node):
    """Bind a new port to a node's first NIC, as Ironic would."""
    link = lab.cloud.baremetal.get_port(node.nics[0].id).local_link_connection
    return node.create_vif(
        binding_host_id=node.id,
        binding_vnic_type='baremetal',
        binding_profile={'local_link_information': [link]},
    )


@pytest.mark.parametrize('driver', ['ipmi', 'redfish'])
def test_a_flat_deploy_runs_the_agents_steps(stock, driver):
    node = stock.enroll(driver=driver, network_interface='flat')
    node.attach_vif()
    node.deploy()
    assert steps_run(stock, node) == ['write_image', 'lab_in_band']
    assert [boot.early for boot in stock.power_ons(node)] == [False, False]


def test_the_judge_sees_a_power_on_that_did_not_wait(stock):
    node = stock.enroll(deploy_interface='ramdisk', driver_info=NO_WAIT)
    vif = node.attach_vif()
    stock.switch.hold(node)
    node.deploy()
    (early,) = stock.early_power_ons(node)
    assert [port.port for port in early.unready] == [vif]
    stock.switch.release(node)
    (event,) = node.wait_until(
        lambda: stock.journal.records('event', port=vif), 'the event'
    )
    assert (event['status'], event['answer']) == ('ACTIVE', 204)


def test_a_node_can_be_inspected_and_cleaned(stock):
    node = stock.enroll(state='manageable', driver_info=NO_WAIT)
    node.provision('inspect')
    assert node.wait_for('manageable').inspection_finished_at
    step = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
    node.provision('clean', clean_steps=[step])
    node.wait_for('manageable')
    assert steps_run(stock, node) == [step['step']]


def test_a_node_can_be_rescued_and_serviced(stock):
    node = stock.enroll(driver_info=NO_WAIT)
    node.attach_vif()
    node.deploy()
    node.provision('rescue', rescue_password='secret')
    node.wait_for('rescue')
    node.provision('unrescue')
    node.wait_for('active')
    step = {'interface': 'deploy', 'step': 'lab_service'}
    node.provision('service', service_steps=[step])
    node.wait_for('active')
    assert steps_run(stock, node)[-1] == step['step']


@pytest.mark.parametrize(
    ('order', 'seen'),
    [
        ({'outcome': 'refuse'}, {'vif_type': 'binding_failed'}),
        ({'outcome': 'error'}, {'status': 'ERROR'}),
        ({'outcome': 'never', 'build': True}, {'status': 'BUILD'}),
    ],
)
def test_the_switch_does_as_it_is_told(stock, order, seen):
    node = stock.enroll(state='enroll')
    stock.switch.set(node.nics[0], network='tenant', **order)
    port = bind(stock, node)
    node.wait_until(
        lambda: stock.journal.records('port', port=port, **seen), str(seen)
    )
    assert not stock.journal.records('port', port=port, status='ACTIVE')


def test_a_hold_outlasts_a_restart_of_neutron(stock):
    node = stock.enroll(state='enroll')
    stock.switch.hold(node)
    port = bind(stock, node)
    stock.neutron.restart()
    assert stock.cloud.network.get_port(port).status == 'DOWN'
    stock.switch.release(node)
    node.wait_until(
        lambda: stock.cloud.network.get_port(port).status == 'ACTIVE', 'ACTIVE'
    )


def test_a_restarted_neutron_records_the_ports_that_are_active(stock):
    node = stock.enroll(state='enroll')
    port = bind(stock, node)
    node.wait_until(
        lambda: stock.journal.records('port', port=port, status='ACTIVE'),
        'ACTIVE',
    )
    stock.neutron.kill()
    stock.neutron.start()
    (found,) = stock.journal.records('port', port=port, change='found')
    assert (found.node, found['network']) == (node.id, 'tenant')
    assert (found['status'], found['links']) == ('ACTIVE', node.links)


def test_a_fault_hits_only_the_chosen_request(stock):
    url = f'{stock.neutron_url}/v2.0/ports'
    with stock.faults.add(labs.Fault(status=429, skip=1, times=1)):
        answers = [requests.get(url, timeout=60) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 429, 200]


DRIVER = """
import signal
from ironic_neutron_sync import lab
signal.signal(signal.SIGINT, signal.default_int_handler)
with lab.Lab(lab.Settings(plugin=False)) as running:
    running.neutron.freeze()
    print(running.site.root, flush=True)
    input()
"""


def processes_in(directory):
    found = []
    for process in pathlib.Path('/proc').glob('[0-9]*'):
        try:
            if (process / 'cwd').readlink().is_relative_to(directory):
                found.append(process.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize('end', ['SIGINT', 'SIGTERM', 'SIGKILL'])
def test_nothing_survives_the_driving_process(end, tmp_path, monkeypatch):
    monkeypatch.setenv('TMPDIR', str(tmp_path))
    with subprocess.Popen(
        [sys.executable, '-c', DRIVER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as driver:
        root = pathlib.Path(driver.stdout.readline().strip())
        assert root.is_absolute()
        assert processes_in(root)
        driver.send_signal(signal.Signals[end])
        driver.wait(60)
    waiting.until(lambda: not processes_in(root), 'the services to end')
    assert root.exists() == (end == 'SIGKILL')

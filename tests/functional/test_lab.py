"""The lab itself, proved with Ironic's stock interfaces."""

import pathlib
import signal
import subprocess
import sys

import openstack.exceptions
import pytest
import requests

from ironic_neutron_sync.lab import waiting
from tests import lab as labs

# Turns off stock Ironic's wait, which looks at a port once in ten seconds.
NO_WAIT = {'fail_on_binding_failure': False}


@pytest.fixture(scope='module')
def stock(new_lab):
    """At its end, even a service that was added late must be gone."""
    with new_lab(plugin=False) as lab:
        lab.site.service('late', 'sleep', 'infinity').start()
        yield lab
    waiting.until(
        lambda: not processes_in(lab.site.root), 'the services to end'
    )


def steps_run(lab, node):
    records = lab.journal.records('agent', node=node)
    return [record['step'] for record in records if record['step']]


def binding(lab, node):
    link = lab.cloud.baremetal.get_port(node.nics[0].id).local_link_connection
    return {
        'binding_host_id': node.id,
        'binding_vnic_type': 'baremetal',
        'binding_profile': {'local_link_information': [link]},
    }


def bind(lab, node):
    """Bind a new port to a node's first NIC, as Ironic would."""
    return node.create_vif(**binding(lab, node))


def nudge(lab, port):
    answer = lab.cloud.network.put(f'/ports/{port}', json={'port': {}})
    assert answer.status_code == 200
    return answer.json()['port']


def await_status(lab, port, status):
    return lab.wait_until(
        lambda: lab.journal.records('port', port=port, status=status), status
    )[-1]


def flakes(lab, node):
    return [r['flake'] for r in lab.journal.records('attempt', node=node)]


@pytest.mark.long
@pytest.mark.parametrize('driver', ['ipmi', 'redfish'])
def test_a_flat_deploy_runs_the_agents_steps(stock, driver):
    node = stock.enroll(driver=driver, network_interface='flat')
    node.attach_vif()
    node.deploy()
    assert steps_run(stock, node) == ['write_image', 'lab_in_band']
    assert [boot.early for boot in stock.power_ons(node)] == [False, False]


def test_the_judge_sees_a_power_on_that_did_not_wait(lab):
    node = lab.enroll(
        network_interface='neutron',
        deploy_interface='ramdisk',
        driver_info=NO_WAIT,
    )
    vif = node.attach_vif()
    lab.switch.hold(node)
    node.deploy()
    (early,) = lab.early_power_ons(node)
    assert [port.port for port in early.unready] == [vif]
    lab.switch.release(node)
    (event,) = node.wait_until(
        lambda: lab.journal.records('event', port=vif), 'the event'
    )
    assert (event['status'], event['answer']) == ('ACTIVE', 204)


@pytest.mark.long
def test_a_node_can_be_inspected_and_cleaned(stock):
    node = stock.enroll(state='manageable', driver_info=NO_WAIT)
    node.provision('inspect')
    assert node.wait_for('manageable').inspection_finished_at
    step = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
    node.provision('clean', clean_steps=[step])
    node.wait_for('manageable')
    assert steps_run(stock, node) == [step['step']]


@pytest.mark.long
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


@pytest.mark.long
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


@pytest.mark.long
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


@pytest.mark.long
def test_a_restarted_neutron_records_what_the_journal_missed(stock):
    node = stock.enroll(state='enroll')
    port = bind(stock, node)
    active = await_status(stock, port, 'ACTIVE')
    stock.neutron.kill()
    for behind in (port, 'deleted'):
        data = {**active.data, 'status': 'DOWN'}
        stock.journal.write('port', node=node.id, port=behind, **data)
    stock.neutron.start()
    (found,) = stock.journal.records('port', port=port, change='found')
    assert (found.node, found['network']) == (node.id, 'tenant')
    assert (found['status'], found['links']) == ('ACTIVE', node.links)
    assert stock.journal.records('port', port='deleted', change='delete')


@pytest.mark.long
def test_a_failing_switch_leaves_no_port_of_a_create(stock):
    node = stock.enroll(state='enroll')
    stock.switch.flake(node, 'raise')
    with pytest.raises(openstack.exceptions.HttpException, match='500'):
        bind(stock, node)
    assert not list(stock.cloud.network.ports(binding_host_id=node.id))
    await_status(stock, bind(stock, node), 'ACTIVE')


@pytest.mark.long
def test_a_failing_switch_fails_only_the_first_put(stock):
    node = stock.enroll(state='enroll')
    port = node.create_vif()
    stock.switch.flake(node, 'raise', times=2)
    with pytest.raises(openstack.exceptions.HttpException, match='500'):
        stock.cloud.network.update_port(port, **binding(stock, node))
    left = nudge(stock, port)
    assert (left['status'], left['binding:vif_type']) == ('DOWN', 'other')
    nudge(stock, port)
    await_status(stock, port, 'ACTIVE')
    assert flakes(stock, node) == ['raise', 'raise', None]


@pytest.mark.long
@pytest.mark.parametrize('kind', ['refuse', 'lose'])
def test_any_put_frees_a_refused_or_forgotten_port(stock, kind):
    node = stock.enroll(state='enroll')
    stock.switch.flake(node, kind)
    port = bind(stock, node)
    # The switch works in order, so it is done with the first port by then.
    await_status(stock, bind(stock, stock.enroll(state='enroll')), 'ACTIVE')
    assert stock.cloud.network.get_port(port).status == 'DOWN'
    nudge(stock, port)
    await_status(stock, port, 'ACTIVE')
    assert flakes(stock, node) == [kind, None]


@pytest.mark.long
def test_a_streak_of_flakes_can_be_capped(stock):
    node = stock.enroll(state='enroll')
    stock.switch.flake(node, 'error', times=None, in_a_row=2)
    for status in ('ERROR', 'ERROR', 'ACTIVE', 'ERROR'):
        await_status(stock, bind(stock, node), status)


@pytest.mark.long
@pytest.mark.parametrize(
    ('fault', 'made'), [('drop_requests', 1), ('lose_answers', 2)]
)
def test_neutron_hangs_up_before_or_after_its_work(stock, fault, made):
    url = f'{stock.neutron_url}/v2.0/ports'
    port = {'network_id': stock.networks['tenant'], 'name': fault}
    body = {'port': port | {'project_id': 'lab'}}
    with getattr(stock.faults, fault)('POST'):
        with pytest.raises(requests.ConnectionError):
            requests.post(url, json=body, timeout=60)
        assert requests.post(url, json=body, timeout=60).status_code == 201
    assert len(list(stock.cloud.network.ports(name=fault))) == made


@pytest.mark.long
def test_the_judge_sees_a_port_of_another_network(stock):
    node = stock.enroll(state='enroll')
    port = bind(stock, node)
    stock.machine(node).set_power('on')
    (boot,) = stock.power_ons(node)
    assert [each.port for each in boot.bound_elsewhere('cleaning')] == [port]
    assert not boot.bound_elsewhere('tenant')


@pytest.mark.long
def test_a_fault_hits_only_the_chosen_request(stock):
    url = f'{stock.neutron_url}/v2.0/ports'
    with stock.faults.add(labs.Fault(status=429, skip=1, times=1)):
        answers = [requests.get(url, timeout=60) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 429, 200]


DRIVER = """
import signal
from ironic_neutron_sync import lab
signal.signal(signal.SIGINT, signal.default_int_handler)
with lab.Lab(lab.LabSettings(plugin=False)) as running:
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


@pytest.mark.long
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

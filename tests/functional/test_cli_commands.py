"""status, wait, audit, adopt and check against real Ironic and Neutron."""

import signal
import uuid

import pytest
import requests

from tests import command
from tests.functional import cli_helpers as helpers
from tests.functional import gates

# Turns off stock Ironic's wait, which looks at a port once in ten seconds.
STOCK = {
    'network_interface': 'neutron',
    'driver_info': {'fail_on_binding_failure': False},
}


@pytest.fixture
def cli(lab):
    return helpers.runner(lab)


@pytest.mark.every_release
def test_status_shows_parked_nodes_and_waits_in_place(lab, cli):
    parked, idle = lab.enroll(), lab.enroll(state='enroll')
    ramdisk = lab.enroll(
        deploy_interface='ramdisk', driver_info=gates.IN_PLACE
    )
    cleaned = lab.enroll(state='manageable')
    rescued, _ = helpers.active(lab)
    phases = {
        parked: 'provisioning',
        ramdisk: 'tenant',
        cleaned: 'cleaning',
        rescued: 'rescuing',
    }
    for node, network in phases.items():
        lab.switch.hold(node, network=network)
    for node in parked, ramdisk:
        node.attach_vif()
        node.start_deploy()
    step = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
    cleaned.provision('clean', clean_steps=[step])
    rescued.provision('rescue', rescue_password='secret')
    ports = {n: helpers.await_binding(lab, n, p) for n, p in phases.items()}
    parked.wait_for('wait call-back', step='wait_for_provisioning_ports')
    cleaned.wait_for('clean wait')

    result = cli('status')
    rows = {row['Node']: row for row in result.rows}
    assert result.code == 0
    assert idle.name not in rows
    for node, phase in phases.items():
        row = rows[node.name]
        assert (row['Phase'], row['Port']) == (phase, ports[node])
        assert node.links[0] in row['Link']
        assert 'still DOWN' in row['Cause']
        assert row['Waited'] >= 0
        assert row['Left'] > 0

    with lab.faults.fail_port_reads():
        result = cli('status', parked.id.upper(), idle.name)
    assert result.code == 3
    assert 'Neutron cannot be' in result.column('Node', 'Cause')[parked.name]
    assert f'{idle.name} is not waiting (enroll' in result.err

    watch = ('status', '--watch', '-f', 'value', ramdisk.name)
    with command.start(helpers.env_of(lab), *watch) as process:
        assert ports[ramdisk] in process.stdout.readline()
        lab.switch.release()
        assert 'is not waiting' in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert command.finish(process).code == 130
    parked.wait_for('active')
    cleaned.wait_for('manageable')
    rescued.wait_for('rescue')
    ramdisk.wait_for('active')

    # Ironic's releases differ in how they list a history.
    counted = cli('report', '--by', 'phase').column('Name', 'Holds')
    assert set(phases.values()) <= set(counted)
    facts = cli('explain', parked.name).column('Field', 'Value')
    assert (facts['Phase'], facts['Verdict']) == ('tenant', 'wired')


def test_wait_ends_when_the_nodes_port_is_active(lab, cli):
    node = lab.enroll(deploy_interface='ramdisk')
    vif = node.attach_vif(node.create_vif(name=f'uplink of {node.name}'))
    assert cli('wait', '--node', node.name).code == 1
    lab.switch.hold(node)
    node.start_deploy()
    helpers.await_binding(lab, node, 'tenant')
    waiting = ('wait', '--node', node.name, '-f', 'json')
    with command.start(helpers.env_of(lab), *waiting) as process:
        assert vif in process.stderr.readline()
        late = cli('wait', f'uplink of {node.name}', '--timeout', '0')
        assert (late.code, late.rows[0]['State']) == (4, 'pending')
        assert process.poll() is None
        lab.switch.release(node)
        result = command.finish(process)
    assert (result.code, result.column('Port', 'State')) == (0, {vif: 'ready'})
    node.wait_for('active')


@pytest.mark.long
def test_wait_fails_at_once_on_a_port_that_cannot_bind(lab, cli):
    node = lab.enroll(state='enroll')
    vif = node.create_vif(
        binding_host_id=str(uuid.uuid4()), binding_vnic_type='baremetal'
    )
    result = cli('wait', vif.upper(), '--timeout', '3600')
    assert result.code == 1
    assert f'{vif} failed to bind' in result.err


def wire(lab, node, network, **fields):
    link = lab.cloud.baremetal.get_port(node.nics[0].id).local_link_connection
    return node.create_vif(
        network,
        binding_host_id=node.id,
        binding_vnic_type='baremetal',
        binding_profile={'local_link_information': [link]},
        **fields,
    )


@pytest.mark.every_release
def test_audit_finds_the_faults_and_nothing_else(lab, cli):
    broken = lab.enroll(deploy_interface='ramdisk', **STOCK)
    lab.switch.set(broken, 'never')
    down = broken.attach_vif()
    broken.deploy()
    littered, bound = lab.enroll(state='manageable'), lab.enroll()
    left = wire(lab, littered, 'cleaning', device_owner='baremetal:none')
    kept = wire(lab, bound, 'tenant')

    flat, _ = helpers.active(lab, network_interface='flat')
    disabled, vif = helpers.active(lab)
    lab.cloud.network.update_port(vif, is_admin_state_up=False)
    sharing = lab.enroll(deploy_interface='ramdisk')
    sharing.attach_vif(sharing.create_vif('provisioning'))
    sharing.deploy()
    attached, deploying = lab.enroll(), lab.enroll()
    attached.attach_vif()
    deploying.attach_vif()
    lab.switch.hold(deploying)
    deploying.start_deploy()
    deploying.wait_for('wait call-back', step='wait_for_provisioning_ports')

    result = cli('audit')
    innocent = flat, disabled, sharing, attached, deploying
    ours = {node.name for node in (broken, littered, bound, *innocent)}
    assert result.code == 1
    assert {
        (row['Node'], row['Problem'], row['Port'])
        for row in result.rows
        if row['Node'] in ours
    } == {
        (broken.name, 'not-active', down),
        (broken.name, 'override', ''),
        (littered.name, 'left-behind', left),
        (bound.name, 'still-bound', kept),
    }
    lab.switch.release(deploying)
    deploying.wait_for('active')


def standing(node):
    now = node.get()
    return now.network_interface, now.is_maintenance, now.maintenance_reason


@pytest.mark.every_release
def test_adopt_moves_what_it_may_and_only_when_told(lab, cli):
    plain = lab.enroll(state='enroll', network_interface='flat')
    overridden = lab.enroll(
        state='enroll',
        network_interface='noop',
        instance_info={'network_interface': 'neutron'},
    )
    running, _ = helpers.active(lab, **STOCK)
    repaired, _ = helpers.active(lab, **STOCK)
    lab.cloud.baremetal.set_node_maintenance(repaired.id, 'Lüfter getauscht')
    nodes = plain, overridden, running, repaired
    names = [node.name for node in nodes]
    before = list(map(standing, nodes))

    plan = cli('adopt', '--include-active', *names)
    assert {row['Result'] for row in plan.rows} == {'planned'}
    assert list(map(standing, nodes)) == before

    result = cli('adopt', '--apply', *names)
    results = [row['Result'] for row in result.rows]
    assert results == ['moved', 'moved', 'skipped', 'skipped']
    assert result.code == 1
    assert list(map(standing, nodes))[2:] == before[2:]

    assert cli('adopt', '--apply', '--include-active', *names).code == 0
    assert list(map(standing, nodes)) == [
        ('flat-sync', False, None),
        ('noop', False, None),
        ('neutron-sync', False, None),
        ('neutron-sync', True, 'Lüfter getauscht'),
    ]
    info = overridden.get().instance_info
    assert info['network_interface'] == 'neutron-sync'
    assert info['image_source']

    back = cli('adopt', '--revert', '--apply', '--include-active', *names)
    assert back.code == 0
    assert list(map(standing, nodes)) == before
    assert overridden.get().instance_info['network_interface'] == 'neutron'


@pytest.mark.long
@pytest.mark.every_release
def test_adopt_takes_a_group_a_shard_and_a_class(lab, cli):
    fields = {'conductor_group': '', 'shard': 'East', 'resource_class': 'a.b'}
    both = lab.enroll(state='enroll', **STOCK, **fields)
    other = lab.enroll(state='enroll', **STOCK, **fields | {'shard': 'West'})
    filters = '--conductor-group=', '--shard=east', '--resource-class=A.B'
    for flags, interface in ([], 'neutron-sync'), (['--revert'], 'neutron'):
        result = cli('adopt', '--apply', *filters, *flags)
        assert result.column('Node', 'Result') == {both.name: 'moved'}
        assert (standing(both)[0], standing(other)[0]) == (
            interface,
            'neutron',
        )


@pytest.mark.long
def test_adopt_skips_a_busy_node(lab, cli):
    node = lab.enroll()
    node.attach_vif()
    lab.switch.hold(node)
    node.start_deploy()
    node.wait_for('wait call-back', step='wait_for_provisioning_ports')
    result = cli('adopt', '--revert', '--apply', '--include-active', node.id)
    assert (result.code, result.rows[0]['Result']) == (1, 'skipped')
    assert standing(node) == ('neutron-sync', False, None)
    lab.switch.release(node)
    node.wait_for('active')


@pytest.mark.long
@pytest.mark.every_release
@pytest.mark.parametrize('last', ['PUT', 'PATCH'])
def test_a_rerun_ends_the_maintenance_of_a_killed_adopt(lab, cli, last):
    node, _ = helpers.active(lab, **STOCK)

    def relay(request, body):
        answer = requests.request(
            request.command,
            lab.ironic_url + request.path,
            headers=dict(request.headers),
            json=body,
            proxies={'http': ''},
            timeout=120,
        )
        if request.command == last and answer.ok:
            process.kill()
        return answer.status_code, answer.json() if answer.content else {}

    args = ('adopt', '--apply', '--include-active', node.name)
    with (
        command.serve(relay) as url,
        command.start(command.standalone(url, url), *args) as process,
    ):
        assert command.finish(process).code == -signal.SIGKILL
    assert node.get().is_maintenance
    assert cli(*args).code == 0
    assert standing(node) == ('neutron-sync', False, None)


@pytest.mark.long
@pytest.mark.parametrize(
    'args', [['status'], ['wait', '--node'], ['adopt', '--apply']]
)
def test_an_unknown_node_is_named(cli, args):
    result = cli(*args, 'nœud 7')
    assert (result.code, result.rows) == (2, [])
    assert result.err.startswith('Ironic has no node "nœud 7"')


@pytest.mark.long
@pytest.mark.parametrize(
    ('args', 'service'),
    [
        (['status'], 'Ironic'),
        (['adopt', '--all'], 'Ironic'),
        (['audit'], 'Neutron'),
        (['wait', uuid.UUID(int=1)], 'Neutron'),
    ],
)
def test_a_wrong_url_names_the_service(lab, args, service):
    with command.dead_url() as dead:
        urls = {'Ironic': lab.ironic_url, 'Neutron': lab.neutron_url}
        env = command.standalone(*(urls | {service: dead}).values())
        result = command.run(env, *args)
    assert (result.code, result.rows) == (3, [])
    assert f'{service} could not be read' in result.err
    assert dead.removeprefix('http://') in result.err


@pytest.mark.every_release
def test_check_passes_a_file_with_crlf_and_foreign_comments(lab, tmp_path):
    lab.cloud.network.create_port(network_id=lab.networks['tenant'])
    text = '# Настройки 設定 إعدادات\n' + lab.ironic_conf.path.read_text()
    saved = tmp_path / 'ironic.conf'
    saved.write_text(text, encoding='utf-8', newline='\r\n')
    result = helpers.check(
        lab,
        *('--config-file', saved),
        *('--neutron-config-file', lab.neutron_conf.path),
    )
    results = result.column('Check', 'Result')
    assert set(results.values()) == {'pass'}, result.out
    assert {'release', 'middleware', 'neutron', 'notifier'} <= set(results)
    assert (result.code, result.err) == (0, '')


@pytest.mark.long
def test_check_reads_later_files_over_earlier_ones(lab, tmp_path):
    (directory := tmp_path / 'ironic.conf.d').mkdir()
    with command.dead_url() as dead:
        (directory / 'site.conf').write_text(
            f'[neutron]\nendpoint_override = {dead}\n'
            '[neutron_sync]\ntimeout = 1800\nmode = Warn\n'
        )
        (tmp_path / 'notifier.conf').write_text(
            f'[ironic]\nendpoint_override = {dead}\n'
        )
        result = helpers.check(
            lab,
            *('--config-file', lab.ironic_conf.path),
            *('--config-dir', directory),
            *('--neutron-config-file', lab.neutron_conf.path),
            *('--neutron-config-file', tmp_path / 'notifier.conf'),
        )
    assert result.code == 1
    assert {
        row['Check']: row['Result'] for row in result.rows if row['Remedy']
    } == {
        'mode': 'warn',
        'timeouts': 'fail',
        'neutron': 'fail',
        'notifier': 'fail',
    }

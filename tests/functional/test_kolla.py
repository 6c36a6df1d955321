"""The files in ``etc/kolla``. No image is built, and no container runs."""

import pathlib
import subprocess
import tarfile

from oslo_config import cfg
import pytest

from tests import lab as labs
from tests.functional import cli_helpers
from tests.functional import gates
from tests.lab import kolla_ansible

ETC = kolla_ansible.CUSTOM.parent
INSTALL = (
    'RUN python3 -m pip --no-cache-dir install --upgrade '
    '-c /requirements/upper-constraints.txt /additions/*'
)
SERVERS = 'neutron-server', 'neutron-rpc-server'


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Do as ``kolla-build --template-only``, but look for no Docker."""
    # Only the functional environment has Kolla, but others collect this file.
    from kolla.common import config
    from kolla.engine_adapter import engine
    from kolla.image import kolla_worker

    monkeypatch.setattr(engine, 'getEngineClient', lambda conf: None)

    def render(*arguments):
        conf = cfg.ConfigOpts()
        ours = [
            *('--config-file', ETC / 'kolla-build.conf'),
            *('--template-override', ETC / 'template-overrides.j2'),
            *('--work-dir', tmp_path, '--template-only'),
        ]
        config.parse(conf, [str(each) for each in (*ours, *arguments)])
        worker = kolla_worker.KollaWorker(conf)
        worker.setup_working_dir()
        worker.find_dockerfiles()
        worker.create_dockerfiles()
        worker.build_image_list()
        worker.find_parents()
        return conf, {image.name: image for image in worker.images}

    return render


def dockerfile(image):
    return (pathlib.Path(image.path) / 'Dockerfile').read_text().splitlines()


@pytest.mark.parametrize('distribution', ['rocky', 'ubuntu'])
def test_the_api_and_the_conductor_inherit_the_plugin(render, distribution):
    _, images = render('--base', distribution)
    base = images['ironic-base']
    assert [i for i in images.values() if INSTALL in dockerfile(i)] == [base]
    assert images['ironic-api'].parent is base
    assert images['ironic-conductor'].parent is base
    lines = dockerfile(base)
    ironic = next(n for n, line in enumerate(lines) if ' /ironic[' in line)
    assert ironic < lines.index('ADD additions-archive /')
    assert lines[lines.index(INSTALL) - 1] == 'ADD additions-archive /'


def test_kolla_takes_the_source_from_a_clone(render, tmp_path):
    from kolla.image import tasks

    clone, local = tmp_path / 'clone', tmp_path / 'local.conf'
    clone.mkdir()
    (clone / 'setup.cfg').touch()
    author = '-c user.name=lab -c user.email=lab@lab.invalid'
    for command in 'init', 'add .', f'{author} commit -m source':
        subprocess.run(['git', *command.split()], cwd=clone, check=True)
    local.write_text(
        f'[ironic-base-additions-neutron-sync]\nlocation = {clone}\n'
    )
    conf, images = render('--config-file', local)
    base = images['ironic-base']
    (addition,) = base.additions
    archive = tasks.BuildTask(conf, base, None).process_source(base, addition)
    with tarfile.open(archive) as tar:
        top, *members = tar.getnames()
    assert f'{top}/setup.cfg' in members


@pytest.fixture(scope='module')
def lab(make_module_lab):
    """A stock cloud, with only the shipped options added."""
    shipped = kolla_ansible.custom('ironic', 'ironic-conductor')
    flat = {'DEFAULT': {'default_network_interface': None}}
    lab = make_module_lab(
        keystone=True,
        plugin=False,
        notifier=False,
        ironic=labs.merged(flat, shipped),
    )
    kolla_ansible.register(lab)
    lab.keystone.admin.grant_role('admin', user='neutron', system='all')
    # With no port at all, check cannot try to read a binding.
    lab.cloud.network.create_port(network_id=lab.networks['tenant'])
    return lab


@pytest.mark.long
@pytest.mark.parametrize(
    ('service', 'server'),
    list(zip(['ironic-conductor', 'ironic-api'], SERVERS, strict=True)),
)
def test_check_passes_the_files_of_each_container(lab, service, server):
    ironic = kolla_ansible.lay_out(lab, 'ironic', service)
    neutron = kolla_ansible.lay_out(lab, 'neutron', server)
    result = cli_helpers.check(
        lab,
        *('--config-file', ironic.path),
        *('--neutron-config-file', neutron.path),
    )
    assert [row for row in result.rows if row['Result'] != 'pass'] == []
    assert {'neutron', 'notifier'} <= set(result.column('Check', 'Result'))
    assert result.code == 0


@pytest.mark.long
def test_only_the_servers_get_the_system_scope(lab):
    def section(service):
        options = kolla_ansible.lay_out(lab, 'neutron', service).options
        return options.get('ironic')

    assert section('neutron-server') == section('neutron-rpc-server')
    assert section('ironic-neutron-agent') is None


@pytest.mark.long
def test_the_files_gate_a_stock_node_and_let_events_in(lab):
    shipped = kolla_ansible.lay_out(lab, 'neutron', 'neutron-server').options
    lab.neutron_conf.update(
        {'ironic': dict.fromkeys(lab.neutron_conf.options['ironic'])},
        {'ironic': shipped['ironic']},
    )
    lab.neutron.restart()
    lab.switch.bind_unlinked(network='tenant')
    node = lab.enroll(deploy_interface='ramdisk')
    lab.switch.hold(node)  # On flat, the attach may bind the port already.
    node.attach_vif()
    node.start_deploy()
    gates.await_parking(node, 'tenant')
    assert not lab.machine(node).powered
    lab.switch.release(node)
    assert node.wait_for('active').network_interface == 'flat'
    assert lab.early_power_ons(node) == []
    lab.wait_until(
        lambda: lab.journal.records('event', answer=204), 'an accepted event'
    )

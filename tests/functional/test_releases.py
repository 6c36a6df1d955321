"""What ``./run releases`` shows of each Ironic release, in one lab."""

import pathlib
import shutil
import subprocess

import pytest

from ironic_neutron_sync import releases
from tests import command
from tests.functional import cli_helpers as helpers
from tests.functional import gates
from tests.functional import parkable


@pytest.fixture(scope='module')
def lab(make_module_lab):
    options = {'neutron_sync': {'gate_stock_interfaces': True}}
    return make_module_lab(ironic=options)


def test_a_deploy_waits_unlocked_at_both_gates(lab):
    nodes = {
        lab.enroll(network_interface=interface): interface
        for interface in ('neutron-sync', 'neutron')
    }
    for node in nodes:
        node.attach_vif()
        for phase in gates.BOTH:
            lab.switch.hold(node, network=phase)
        node.start_deploy()
    for phase in gates.BOTH:
        for parked in [gates.await_parking(node, phase) for node in nodes]:
            gates.await_reads(lab, parked.port)
            gates.assert_not_booted(lab, parked.node, phase)
            lab.switch.release(parked.node, network=phase)
    for node, interface in nodes.items():
        record = node.wait_for('active')
        assert record.network_interface == interface
        assert record.last_error is None
        assert gates.boots(lab, node) == gates.BOTH
        ran = [r['step'] for r in lab.journal.records('agent', node=node)]
        assert list(filter(None, ran)) == ['write_image', 'lab_in_band']


def test_cleaning_inspection_and_a_ramdisk_deploy_wait_unlocked(lab, tmp_path):
    parked = parkable.park(lab)
    # With this release's own Python and libraries.
    python = pathlib.Path(lab.settings.ironic_python)
    program = (python.with_name(command.SCRIPT.name),)
    # openstacksdk 4.4 refuses the empty file that other tests name.
    (clouds := tmp_path / 'clouds.yaml').write_text('clouds: {}\n')
    env = helpers.env_of(lab) | {'OS_CLIENT_CONFIG_FILE': str(clouds)}
    status = command.run(env, 'status', program=program)
    assert status.column('Node', 'Phase') == {
        each.node.name: each.operation.network for each in parked
    }
    for each in parked:
        parkable.assert_parked(lab, each)
    parkable.finish(lab, parked)


def test_check_passes_and_says_where_waits_are_polled(lab):
    lab.cloud.network.create_port(network_id=lab.networks['tenant'])
    result = helpers.check(lab, '--config-file', lab.ironic_conf.path)
    assert result.code == 0, result.out
    assert result.column('Check', 'Result')['release'] == 'pass'
    polled = 'poll' in result.column('Check', 'Detail')['middleware']
    assert polled == (lab.ironic_release < 35)


def test_a_newer_release_starts_with_a_warning_and_gates(lab):
    newest = max(releases.SUPPORTED)
    if lab.ironic_release != newest:
        pytest.skip('only the newest release can pass for the next')
    assert 'is newer than' not in lab.ironic.output()
    _renumber(lab, f'{newest + 1}.0.0')
    lab.ironic.restart()
    assert f'Ironic {newest + 1}.0.0 is newer than' in lab.ironic.output()
    parkable.finish(lab, parkable.park(lab, [parkable.MANUAL_CLEANING]))


def _renumber(lab, version):
    """Put a copy of Ironic's metadata first on the services' path."""
    code = (
        'import importlib.metadata as m;'
        'print(m.distribution("ironic").locate_file(""), m.version("ironic"),'
        ' sep="\\n")'
    )
    packages, real = subprocess.check_output(
        [lab.settings.ironic_python, '-c', code], text=True
    ).splitlines()
    copy = lab.site.directory('python') / f'ironic-{version}.dist-info'
    shutil.copytree(pathlib.Path(packages, f'ironic-{real}.dist-info'), copy)
    (copy / 'METADATA').write_text(f'Name: ironic\nVersion: {version}\n')

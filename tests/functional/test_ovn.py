"""The proof on real OVN, judged by a DHCP exchange at each power-on.

The tests share one lab. The last three leave it with dead chassis.
"""

import dataclasses
import time

import pytest

from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import site
from tests import command
from tests.functional import wiring
from tests.lab.ovn import tier
from tests.lab.ovn import trials

pytestmark = pytest.mark.ovn


@pytest.fixture(scope='module')
def cloud(make_module_lab):
    lab = make_module_lab(
        # With two, the survivor cannot tell that it is not the one cut off.
        ovn_gateways=3,
        thrifty=True,
        ironic=trials.OPTIONS,
        # Neutron increments at most once in half of this.
        neutron={'DEFAULT': {'agent_down_time': 4}},
    )
    lab.ovn.start_firmware()
    return lab


@pytest.fixture
def unproven(cloud):
    cloud.ovn.set_barrier(None)
    return cloud


@pytest.fixture
def lab(cloud):
    cloud.ovn.set_barrier('increment')
    yield cloud
    cloud.switch.reset()


def boots_right(lab, node):
    return trials.is_right(trials.exchange(lab, node))


def held_node(lab, way='cleaning'):
    """A node that has been started under a fault, and is held by it."""
    trial, since = trials.enroll(lab, way), time.time()
    trial.start()
    trials.await_standstill(lab, [trial.node], since)
    assert lab.power_ons(trial.node) == []
    return trial.node


def failure(node):
    node.wait_until(
        lambda: node.get().provision_state.endswith('failed'), 'the failure'
    )
    return node.wait_until(lambda: node.get().last_error, 'its error')


def test_without_the_proof_a_slow_gateway_offers_no_boot_file(unproven):
    lab = unproven
    ways = 'cleaning', 'ramdisk'
    started = trials.enroll_all(lab, ways, stock=True)
    started += trials.enroll_all(lab, ways)
    lab.ovn.settle()
    with trials.flows_held(lab.ovn):
        for trial in started:
            trial.start()
        assert not any(boots_right(lab, trial.node) for trial in started)
    # So it was the fault, and not the client, that kept the file away.
    lab.ovn.settle()
    assert trials.is_right(
        lab.ovn.discover(started[0].node.nics[0].mac, ways[0])
    )


def test_check_warns_that_the_proof_is_off(unproven):
    result = command.run(
        {}, 'check', '--config-file', unproven.ironic_conf.path
    )
    (row,) = (row for row in result.rows if row['Check'] == 'ovn')
    assert row['Result'] == 'warn'


@pytest.mark.long
def test_without_the_extra_the_options_stop_the_conductor(unproven, request):
    lab = unproven
    shadow = lab.site.directory('python') / 'ovs.py'
    shadow.write_text('raise ModuleNotFoundError("No module named \'ovs\'")')
    request.addfinalizer(lab.ironic.kill)
    request.addfinalizer(shadow.unlink)
    lab.ironic.kill()
    lab.ovn.set_barrier('increment', wait=False)
    waiting.until(
        lambda: 'install ironic-neutron-sync[ovn]' in lab.ironic.output(),
        'the complaint',
    )
    assert not site.answers(lab.ironic_url)


@pytest.mark.parametrize(
    'batch',
    [
        pytest.param(
            batch,
            id=batch.title,
            marks=() if batch.fault is trials.flows_held else pytest.mark.long,
        )
        for batch in trials.BATCHES
    ],
)
def test_with_the_proof_every_boot_gets_its_file(lab, batch):
    each = 2 if batch.fault is trials.flows_held else 1
    short = dataclasses.replace(batch, new=each, existing=each)
    wrong = [
        (trial.way, offer)
        for trial, offer in trials.run(lab, short)
        if not trials.is_right(offer)
    ]
    assert wrong == []


@pytest.mark.long
def test_with_no_gateway_for_its_network_a_boot_fails_and_says_so(lab):
    network = lab.ovn.add_network(tier.UNSERVED)
    trial = trials.enroll(lab, 'cleaning', network=network)
    trial.start()
    # The lab gives up long before the plugin's deadline.
    error = failure(trial.node)
    assert 'OVN has no gateway chassis' in error
    assert 'ovn-bridge-mappings' in error
    assert lab.power_ons(trial.node) == []


@pytest.mark.long
def test_a_port_that_ovn_does_not_serve_is_skipped_with_a_note(lab):
    network = lab.ovn.add_network(dhcp=False)
    trial = trials.enroll(lab, 'ramdisk', network=network)
    before = lab.ovn.nb_cfg()
    trial.start()
    trial.node.wait_for('active')
    assert wiring.notes(trial.node, "OVN is not the port's DHCP server")
    assert lab.ovn.nb_cfg() == before


@pytest.mark.long
def test_a_restart_of_both_databases_costs_only_time(lab):
    with trials.flows_held(lab.ovn):
        node = held_node(lab)
        for database in lab.ovn.north, lab.ovn.south:
            database.service.kill()
    trials.await_standstill(lab, [node], 0)
    assert lab.power_ons(node) == []
    for database in lab.ovn.north, lab.ovn.south:
        database.service.start()
    assert boots_right(lab, node)


@pytest.mark.long
def test_at_the_deadline_the_error_names_a_database_that_hangs(lab):
    trial = trials.enroll(lab, 'cleaning')
    lab.cloud.baremetal.patch_node(
        trial.node.id,
        [
            {
                'op': 'add',
                'path': '/driver_info/neutron_sync_timeout',
                'value': 6,
            }
        ],
    )
    with tier.frozen(lab.ovn.south.service):
        trial.start()
        error = failure(trial.node)
    assert "OVN's southbound database could not be read" in error
    assert lab.power_ons(trial.node) == []


@pytest.mark.long
def test_a_dead_chassis_that_does_not_serve_the_port_stops_no_boot(lab):
    lab.ovn.add_chassis('compute', gateway=False).kill()
    trial = trials.enroll(lab, 'cleaning')
    trial.start()
    assert boots_right(lab, trial.node)
    hv_cfg = lab.ovn.nbctl('get', 'NB_Global', '.', 'hv_cfg')
    assert int(hv_cfg) < lab.ovn.nb_cfg()


@pytest.mark.long
def test_a_gateway_that_fails_over_during_a_wait_costs_only_time(lab):
    with trials.flows_held(lab.ovn):
        node = held_node(lab)
        (port,) = wiring.boot_ports(lab, node)
        first = node.wait_until(lambda: lab.ovn.serving(port.id), 'a claim')
        first.kill()
    assert boots_right(lab, node)
    assert lab.ovn.serving(port.id) not in (first, None)


@pytest.mark.long
def test_read_only_leaves_the_increments_to_neutron(cloud):
    lab = cloud
    # A write on this connection would be refused, and the boot never come.
    address = lab.ovn.north.listen_read_only()
    lab.ovn.set_barrier('read-only', ovn_nb_connection=address)
    with trials.flows_held(lab.ovn):
        node = held_node(lab, 'ramdisk')
    assert boots_right(lab, node)

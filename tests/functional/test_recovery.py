"""Waits while conductors stop, die, return and join."""

from concurrent import futures
import functools
import time

import pytest

from tests.functional import clusters
from tests.functional import gates
from tests.functional import parkable

# Long enough to park a node and kill its conductor first.
SHORT = {'neutron_sync_timeout': 30}


@pytest.fixture(scope='module')
def module_lab(make_module_lab):
    return make_module_lab(conductors=2)


@pytest.fixture
def lab(module_lab):
    for conductor in module_lab.cluster.conductors[:2]:
        conductor.service.start()
    return module_lab


def park_at_both_gates(lab, conductor):
    first, second = (clusters.enroll_on(lab, conductor) for _ in gates.BOTH)
    return clusters.park(lab, (first, 'provisioning'), (second, 'tenant'))


def opened_by(parked):
    (opening,) = clusters.openings(parked.node, parked.stored['phase'])
    return opening['conductor']


def assert_both_gates_outlive(lab, end):
    leaver, stayer = lab.cluster.conductors[:2]
    provisioning, tenant = park_at_both_gates(lab, leaver)
    getattr(leaver.service, end)()
    lab.switch.release(provisioning.node)
    gates.await_reads(lab, tenant.port)
    clusters.assert_still_parked(tenant)
    lab.switch.release(tenant.node)
    clusters.assert_deployed_once(lab, tenant.node)
    assert opened_by(tenant) == stayer.host

    # Its port is ACTIVE, but its boot files are on the other conductor.
    clusters.assert_still_parked(provisioning)
    gates.assert_not_booted(lab, provisioning.node, 'provisioning')
    leaver.service.start()
    clusters.assert_deployed_once(lab, provisioning.node)
    assert opened_by(provisioning) == leaver.host


@pytest.mark.parametrize(
    'end', [pytest.param('stop', marks=pytest.mark.long), 'kill']
)
def test_parked_nodes_outlive_their_conductor(lab, end):
    """stop() fails if the conductor stays for the waits' ten minutes."""
    assert_both_gates_outlive(lab, end)


@pytest.mark.long
@pytest.mark.full
def test_parked_nodes_outlive_their_conductor_on_mariadb(make_lab):
    lab = make_lab(conductors=2, **clusters.RABBITMQ)
    assert_both_gates_outlive(lab, 'kill')


def await_parking_by(lab, conductor, parked):
    def taken_over():
        info = parked.node.get().driver_internal_info
        stored = info.get('neutron_sync', {})
        wanted = {'owner': conductor.host, 'stage': 'parked'}
        return wanted.items() <= stored.items()

    parked.node.wait_until(taken_over, 'the takeover')
    return parkable.await_parking(lab, parked.node, parked.operation)


@pytest.mark.long
def test_another_conductor_prepares_a_parked_boot_again(lab):
    leaver, heir = lab.cluster.conductors[:2]
    before = parkable.park(
        lab,
        enroll=lambda lab, op: clusters.enroll_on(lab, leaver, **op.fields),
    )
    leaver.service.kill()
    after = [await_parking_by(lab, heir, each) for each in before]
    for old, new in zip(before, after, strict=True):
        assert old.stored['owner'] == leaver.host
        assert new.stored['attempt'] != old.stored['attempt']
        boot_files = lab.site.root / 'http' / heir.service.name / new.node.id
        assert (boot_files / 'config').exists()
    parkable.finish(lab, after)


@pytest.mark.long
def test_a_deploy_whose_boot_files_do_not_return_fails_and_says_so(lab):
    leaver = lab.cluster.conductors[0]
    node = clusters.enroll_on(lab, leaver, driver_info=SHORT)
    (parked,) = clusters.park(lab, (node, 'provisioning'))
    leaver.service.kill()
    lab.switch.release(node)
    error = gates.failure(lab, node, 'provisioning')
    assert clusters.now() >= clusters.deadline(parked)
    assert f'Conductor {leaver.host}, which holds the boot files' in error
    assert lab.cloud.network.find_port(parked.port) is None
    node.deploy()
    assert gates.boots(lab, node) == gates.BOTH


@pytest.mark.long
def test_a_deadline_runs_on_while_no_conductor_does(lab):
    first, second = lab.cluster.conductors[:2]
    second.service.stop()
    nodes = [clusters.enroll_on(lab, first, driver_info=SHORT) for _ in 'ab']
    never, in_time = clusters.park(lab, *((n, 'tenant') for n in nodes))
    first.service.kill()
    clusters.assert_still_parked(never)
    lab.switch.release(in_time.node)
    last = max(map(clusters.deadline, (never, in_time)))
    lab.wait_until(lambda: clusters.now() > last, 'the deadlines')
    returned = time.time()
    first.service.start()

    assert 'was still DOWN' in gates.failure(lab, never.node, 'tenant')
    # A wait that began anew would have been polled for a whole timeout.
    reads = clusters.reads_since(lab, never.port, returned)
    assert reads[-1].time - reads[0].time < SHORT['neutron_sync_timeout'] / 2
    clusters.assert_deployed_once(lab, in_time.node)


@pytest.mark.long
def test_two_conductors_that_hold_one_wait_resume_it_once(lab):
    sleeper, heir = lab.cluster.conductors[:2]
    nodes = [clusters.enroll_on(lab, sleeper) for _ in range(3)]
    parked = clusters.park(lab, *((node, 'tenant') for node in nodes))
    lab.cluster.freeze(sleeper)
    try:
        lab.wait_until(lambda: lab.cluster.owner(nodes[0]) is heir, 'takeover')
        for each in parked:
            gates.await_reads(lab, each.port)
        for node in nodes:
            lab.switch.release(node)
    finally:
        sleeper.service.thaw()
    for node in nodes:
        node.wait_for('active')
    # A conductor that has stopped has no wake-up still to come.
    sleeper.service.stop()
    for node in nodes:
        clusters.assert_deployed_once(lab, node)


@pytest.mark.long
def test_a_joining_conductor_takes_over_only_the_tenant_gate(lab):
    joiner = lab.cluster.add()
    first, second = (clusters.enroll_on(lab, joiner) for _ in gates.BOTH)
    joiner.service.stop()
    lab.wait_until(lambda: lab.cluster.owner(first) is not joiner, 'the ring')
    preparer, holder = map(lab.cluster.owner, (first, second))
    provisioning, tenant = clusters.park(
        lab, (first, 'provisioning'), (second, 'tenant')
    )
    joiner.service.start()
    try:
        lab.wait_until(lambda: lab.cluster.owner(first) is joiner, 'the ring')
        lab.switch.release(first)
        clusters.assert_deployed_once(lab, first)
        assert opened_by(provisioning) == preparer.host
        # Or it might be first to the lock, until it next looks at the ring.
        holder.service.kill()
        lab.switch.release(second)
        clusters.assert_deployed_once(lab, second)
        assert opened_by(tenant) == joiner.host
    finally:
        joiner.service.stop()


@pytest.fixture
def hasty_conductor(lab):
    """One that gives a wait in place seconds, not most of a minute."""
    conductor = lab.cluster.conductors[0]
    conductor.service.stop()
    # The wait gives way after 5 s. After 10, the other conductor takes over.
    conductor.conf.update({'DEFAULT': {'graceful_shutdown_timeout': 10}})
    conductor.service.start()
    yield conductor
    conductor.conf.update({'DEFAULT': {'graceful_shutdown_timeout': None}})


def stop_during_a_wait_in_place(lab, conductor):
    conductor.service.start()
    node = clusters.enroll_on(
        lab, conductor, deploy_interface='ramdisk', driver_info=gates.IN_PLACE
    )
    lab.switch.hold(node)
    node.start_deploy()
    (vif,) = lab.cloud.baremetal.list_node_vifs(node.id)
    lab.wait_until(
        lambda: lab.journal.records('bind', port=vif, links=node.links),
        'the binding',
    )
    gates.await_reads(lab, vif)
    conductor.service.stop()
    return node


@pytest.mark.long
def test_a_wait_in_place_gives_way_to_a_shutdown(lab, hasty_conductor):
    node = stop_during_a_wait_in_place(lab, hasty_conductor)
    # On a busy host the conductor may be killed before it has stored this.
    # The other one then fails the node, with an error of Ironic's.
    told = 'The conductor was stopped before the tenant ports'
    assert told in hasty_conductor.service.output()
    node.wait_for('deploy failed')
    gates.assert_not_booted(lab, node, 'tenant')


@pytest.mark.long
def test_more_nodes_can_wait_than_there_are_workers(make_lab):
    lab = make_lab(ironic=clusters.FEW_WORKERS)
    with futures.ThreadPoolExecutor(3) as pool:
        phases = ['provisioning'] * (clusters.WORKERS + 2)
        parked = list(pool.map(functools.partial(gates.park, lab), phases))
    bystander = lab.enroll(deploy_interface='ramdisk')
    bystander.attach_vif()
    bystander.deploy()
    for each in parked:
        clusters.assert_still_parked(each)
        # Their heartbeats together would fill the pool too.
        lab.machine(each.node).pause_agent()
    lab.switch.reset()
    for each in parked:
        each.node.wait_for(gates.WAITING, step='deploy')
        assert gates.boots(lab, each.node) == ['provisioning']

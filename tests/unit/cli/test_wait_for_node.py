"""``wait --node`` agrees with the conductor."""

import types

import pytest

from ironic_neutron_sync.cli.nodes import node_wait
from ironic_neutron_sync.model import stored
from tests.unit.cli import histories
from tests.unit.cli import test_status_and_wait

ERROR = 'The cleaning ports were still DOWN.'


class Cleaning:
    """A node that is parked with two boot ports, and its conductor."""

    def __init__(self, cloud, *statuses, **hold):
        self.cloud = cloud
        self.node = cloud.node(
            network_interface='neutron-sync',
            provision_state='clean wait',
            target_provision_state='available',
        )
        self.ports = [
            cloud.port(cloud.nic(self.node), 'cleaning', status=status)
            for status in statuses
        ]
        self.park(**hold)

    def park(self, **fields):
        usual = {'operation': 'cleaning', 'phase': 'cleaning'}
        bindings = []
        for port in self.ports:
            self.hold = test_status_and_wait.hold(
                self.node, port, **usual | fields
            )
            bindings.append(self.hold['bindings'][0] | {'need': 'any'})
        self.hold['bindings'] = bindings

    def end(self, outcome=None, **fields):
        """Remove the Hold. With no outcome, history is off."""
        del self.node['driver_internal_info'][stored.KEY]
        states = {'ACTIVE': 'ready', 'DOWN': 'pending', 'ERROR': 'failed'}
        if outcome:
            histories.hold(
                self.cloud,
                self.node,
                *(
                    histories.port(id=port['id'], state=states[port['status']])
                    for port in self.ports
                ),
                attempt=self.hold['attempt'],
                phase='cleaning',
                outcome=outcome,
                **fields,
            )

    def lock(self):
        self.node.update(provision_state='cleaning', reservation='one')

    def unlock(self, state):
        self.node.update(provision_state=state, reservation=None)


@pytest.fixture
def wait(cli, cloud, monkeypatch):
    """Run the command. Each of its pauses takes 100 s and does one step."""

    def run(*steps, timeout=None):
        left, now = list(steps), [0.0]

        def sleep(_):
            now[0] += 100
            assert now[0] < 10_000, 'the command never ends'
            if left:
                left.pop(0)()

        clock = types.SimpleNamespace(monotonic=lambda: now[0], sleep=sleep)
        monkeypatch.setattr(node_wait, 'time', clock)
        flags = () if timeout is None else ('--timeout', timeout)
        result = cli('wait', '--node', 'node-0', *flags)
        assert not left, 'the command did not wait for the conductor'
        result.states = [row['State'] for row in result.rows]
        result.seconds = now[0]
        return result

    return run


def idle():
    pass


@pytest.mark.parametrize('outcome', ['degraded', None])
def test_it_ends_when_the_node_boots_without_a_spare(cloud, wait, outcome):
    node = Cleaning(cloud, 'ACTIVE', 'DOWN')
    result = wait(idle, lambda: node.end(outcome))
    assert (result.code, result.states) == (0, ['ready', 'pending'])
    assert result.seconds == 200


@pytest.mark.parametrize(
    ('interface', 'statuses', 'end'),
    [
        ('neutron', ('ACTIVE', 'DOWN'), {'outcome': 'degraded'}),
        ('neutron-sync', ('ACTIVE', 'DOWN'), {}),
        ('neutron', ('DOWN', 'ERROR'), {'outcome': 'timed_out', 'error': '!'}),
    ],
    ids=['degraded', 'no-history', 'warned'],
)
def test_it_ends_at_once_if_the_node_has_gone_on(
    cloud, wait, interface, statuses, end
):
    node = Cleaning(cloud, *statuses)
    node.node['network_interface'] = interface
    node.end(**end)
    result = wait()
    assert (result.code, result.seconds) == (0, 0)


def test_a_port_that_was_lost_after_the_hold_is_not_excused(cloud, wait):
    node = Cleaning(cloud, 'ACTIVE', 'DOWN')
    node.end('degraded')
    node.ports[0]['status'] = 'DOWN'
    assert wait(timeout=0).code == 4


def test_a_timeout_within_the_grace_period_is_a_timeout(cloud, wait):
    Cleaning(cloud, 'ACTIVE', 'DOWN')
    result = wait(timeout=0)
    assert (result.code, result.states) == (4, ['ready', 'pending'])


def test_ready_ports_need_no_word_from_the_conductor(cloud, wait):
    Cleaning(cloud, 'ACTIVE', 'ACTIVE')
    assert wait().code == 0


@pytest.mark.parametrize('status', ['DOWN', 'ERROR'])
def test_it_goes_on_with_the_node_in_warn_mode(cloud, wait, status):
    node = Cleaning(cloud, status, status, retries=0)

    def warn():
        node.lock()
        node.end('port_failed', error=ERROR)

    result = wait(idle, warn)
    assert (result.code, ERROR in result.err) == (0, True)
    assert 'ready' not in result.states


def test_it_outlasts_a_failure_that_is_being_mended(cloud, wait):
    node = Cleaning(cloud, 'ERROR', retries=3)
    result = wait(idle, lambda: node.ports[0].update(status='ACTIVE'))
    assert (result.code, result.states) == (0, ['ready'])


def test_a_refused_port_that_looks_ready_is_waited_for(cloud, wait):
    node = Cleaning(cloud, 'ACTIVE')
    node.hold['bindings'][0]['tries']['owed'] = True
    result = wait(idle, lambda: node.end('passed'))
    assert (result.code, result.states) == (0, ['ready'])


def test_it_fails_with_the_holds_error_and_not_the_clean_ups(cloud, wait):
    node = Cleaning(cloud, 'ERROR', 'ERROR', retries=0)

    def fail():
        node.lock()
        node.end('port_failed', error=ERROR, reported=ERROR)
        cloud.ports.clear()

    result = wait(fail)
    assert (result.code, result.states) == (1, ['failed', 'failed'])
    assert result.rows[0]['Detail'] == ERROR


def test_without_history_the_nodes_state_tells_of_a_failure(cloud, wait):
    node = Cleaning(cloud, 'ACTIVE', 'DOWN')
    node.node['last_error'] = ERROR
    result = wait(node.lock, node.end, lambda: node.unlock('clean failed'))
    assert (result.code, ERROR in result.rows[0]['Detail']) == (1, True)


def test_an_operation_that_is_given_up_has_not_gone_on(cloud, wait):
    node = Cleaning(cloud, 'DOWN')
    node.node['target_provision_state'] = 'active'
    undeploy = {'provision_state': 'deleting', 'target_provision_state': 'x'}
    result = wait(lambda: node.node.update(undeploy))
    assert (result.code, '"deleting"' in result.err) == (1, True)


def test_it_follows_an_operation_that_starts_over(cloud, wait):
    node = Cleaning(cloud, 'DOWN')

    def start_over():
        node.end('interrupted', error='The conductor went away.')
        node.ports = [cloud.port(cloud.nics[0], 'cleaning', status='DOWN')]
        node.park(attempt='another')

    result = wait(start_over, lambda: node.ports[0].update(status='ACTIVE'))
    assert (result.code, result.rows[0]['Port']) == (0, node.ports[0]['id'])


def test_a_gate_that_is_being_left_is_not_a_damaged_hold(cloud, wait):
    node = test_status_and_wait.parked(cloud)
    node['driver_internal_info'] = {}
    done = {'provision_state': 'active', 'deploy_step': {}}
    assert wait(lambda: node.update(done)).code == 0


def test_a_node_that_stays_at_its_gate_has_not_gone_on(cloud, wait):
    node = test_status_and_wait.parked(cloud, status='DOWN')
    node['target_provision_state'] = 'active'
    assert wait(node['driver_internal_info'].clear, timeout=300).code == 4


def test_by_default_it_waits_as_long_as_the_conductor(cloud, wait):
    node = Cleaning(cloud, 'DOWN')
    result = wait(*[idle] * 30, lambda: node.ports[0].update(status='ACTIVE'))
    assert result.code == 0


def test_the_users_timeout_comes_first(cloud, wait):
    Cleaning(cloud, 'DOWN')
    result = wait(timeout=300)
    assert (result.code, result.seconds) == (4, 300)


def test_with_no_hold_it_waits_for_the_conductors_default(cloud, wait):
    cloud.port(cloud.nic(cloud.node()), status='DOWN')
    result = wait()
    assert (result.code, result.seconds) == (4, 1000)

"""The hooks and ``wait_for_ports`` need the same ports, equally."""

from ironic.common import exception
import oslo_messaging
import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync.plugin import api
from ironic_neutron_sync.plugin import telemetry
from tests.plugin import operations as ops


@pytest.fixture
def outcomes(monkeypatch):
    counted, stock = [], telemetry.hold_ended

    def hold_ended(node, summary, lead):
        counted.append(summary.outcome)
        stock(node, summary, lead)

    monkeypatch.setattr(telemetry, 'hold_ended', hold_ended)
    return counted


@pytest.mark.parametrize(
    'fields', [{}, {'power_state': 'power on'}], ids=['parked', 'in-place']
)
def test_a_dead_second_nic_costs_the_grace_period(world, outcomes, fields):
    node = ops.MANUAL.enroll(world, nics=[{}, {}], **fields)
    world.neutron.switch = {node.macs[0]: 5}
    world.neutron.hold(node.macs[1])
    node.clean()
    world.run(70)
    assert sorted(ops.MANUAL.boots(node)[0]) == ['ACTIVE', 'DOWN']
    assert node.machine.boots[0].at == pytest.approx(5 + 60, abs=1)
    assert outcomes == ['degraded']
    assert (
        f'(MAC {node.macs[1]}' in node.notes.partition('without the others')[2]
    )


def test_a_second_nic_that_is_in_time_is_waited_for(world, outcomes, override):
    override('neutron_sync', 'grace_period', '10')
    node = ops.PROVISIONING.enroll(world, nics=[{}, {}])
    world.neutron.switch = {node.macs[1]: 8}
    node.deploy()
    world.run(9)
    assert ops.PROVISIONING.boots(node) == [['ACTIVE', 'ACTIVE']]
    assert outcomes == ['passed']


def test_a_tenant_port_gets_no_grace(world, override):
    override('neutron_sync', 'grace_period', 1)
    node = ops.RAMDISK.enroll(world, nics=[{}, {}])
    node.attach()
    world.neutron.hold(node.macs[1])
    node.deploy()
    world.run(5)
    assert node.parked


@pytest.mark.parametrize(
    ('interface', 'fate', 'enabled'),
    [('neutron-sync', 0, False), ('flat-sync', 'binding_failed', True)],
)
def test_wait_for_ports_skips_what_the_hook_skips(
    world, interface, fate, enabled
):
    node = world.enroll(
        network_interface=interface, deploy_interface='ramdisk'
    )
    vif = node.attach(admin_state_up=enabled)
    world.neutron.switch['tenant'] = fate
    node.deploy()
    assert node.state == 'active'
    with node.lock() as task:
        report = api.wait_for_ports(task)
        assert [port.state for port in report.ports] == [sync.State.SKIPPED]
        with pytest.raises(exception.NetworkError, match=vif):
            api.wait_for_ports(task, vif.upper())


def test_wait_for_ports_takes_expectations_and_a_timeout(world):
    node = world.enroll()
    gone, stays = (world.neutron.create()['id'] for _ in 'ab')
    world.clock.later(
        3,
        lambda: world.neutron.answer(
            'DELETE', f'/v2.0/ports/{gone}', {}, None
        ),
    )
    with node.lock() as task:
        assert api.wait_for_ports(task) is None
        report = api.wait_for_ports(
            task, [sync.Expectation(gone, goal='deleted')], '30'
        )
        assert 3 <= report.elapsed <= 4
        with pytest.raises(
            exception.NetworkError, match=r'still DOWN after 2\.0 s'
        ):
            api.wait_for_ports(task, [sync.Expectation(stays)], 2)
        for ports, timeout in (('eth0', 1), (stays, -1), (stays, 'soon')):
            with pytest.raises(exception.InvalidParameterValue):
                api.wait_for_ports(task, ports, timeout)


@pytest.mark.parametrize('fate', [3, 'error'])
def test_a_vif_attach_on_an_active_node_waits_or_is_undone(world, fate):
    node = ops.RAMDISK.enroll(world, nics=[{}, {}])
    node.deploy()
    world.neutron.switch = dict.fromkeys(node.macs, fate)
    if fate == 'error':
        with pytest.raises(oslo_messaging.ExpectedException):
            node.attach()
    else:
        node.attach()
        assert world.clock.seconds >= 3
    assert len(world.neutron.bound_to(node.uuid)) == (
        1 if fate == 'error' else 2
    )
    assert node.hold is None


@ops.each(ops.MANUAL)
@pytest.mark.parametrize(
    'fields', [{}, {'power_state': 'power on'}], ids=['parked', 'in-place']
)
def test_boot_options_come_with_the_port_and_are_not_sent_again(
    world, op, fields
):
    node = op.enroll(world, **fields)
    op.start(node)
    (port,) = world.neutron.bound_to(node.uuid)
    assert port['extra_dhcp_opts']
    assert ('PUT', 'ports') not in world.neutron.requests
    assert 'not proven' not in node.notes

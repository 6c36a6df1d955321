"""What stock gets through, we do: no later, and with no more BMC commands.

Each row runs on stock and on ours, at our default options, and the switch
tells whether the node booted on its network.
For another fault or option, add a row.
"""

from collections.abc import Callable
import dataclasses

import pytest

from tests.plugin import operations as ops
from tests.plugin import test_one_network
from tests.plugin.world import neutron

# Stock boots a few requests after its look at the port; we poll once a second.
SLACK = 1.0


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    op: ops.Operation
    fault: Callable = lambda world, node, op: None
    options: tuple = ()
    fields: dict = dataclasses.field(default_factory=dict)
    stock: str = 'neutron'
    stock_passes: bool = True
    #: Why ours has to fail, and why it has to boot later.
    rule: str = ''
    later: str = ''
    #: The switch has the node on its network when it boots.
    wired: bool = True


def switch(fate):
    return lambda world, _, op: world.neutron.switch.update({op.network: fate})


def flaky(*fates):
    return lambda world, _, op: world.neutron.flaky[op.network].extend(fates)


def fault(*args, **kwargs):
    return lambda world, *_: world.neutron.faults.append(
        neutron.Fault(*args, **kwargs)
    )


def second_nic_dead(world, node, op):
    world.neutron.switch[node.macs[1]] = 'binding_failed'


def second_nic_times_out(world, node, op):
    answer = world.neutron.answer
    world.neutron.answer = lambda method, path, query, body: (
        (504, {})
        if node.macs[1] in str(body)
        else answer(method, path, query, body)
    )


def one_session(world, node, op):
    world.switches.one_session = True


def slow_in_the_request(world, node, op):
    world.switches.plugs, world.switches.unplugs = [45] * 9, [45] * 9


def away_for_the_unplug(world, node, op):
    world.neutron.on_request = lambda method, _: setattr(
        world.switches, 'away', method == 'DELETE'
    )


def few_addresses(world, node, op):
    world.neutron.free_addresses = 2


def outage_while_waiting(world, node, op):
    world.neutron.switch[op.network] = 8
    world.clock.later(2, lambda: world.neutron.go_down(3))


def stale_port_that_stays(world, node, op):
    test_one_network.bind_by_hand(world, node, 'tenant')
    stock = world.neutron._put
    world.neutron._put = lambda port_id, changes: (
        changes.get('binding:host_id') != '' and stock(port_id, changes)
    )


WIRED = 'a node is powered on into a network only when it is wired to it'
ALONE = 'and to no other'
CONNECT_RETRIES = (('neutron', 'connect_retries', 3),)
STATUS_RETRIES = (('neutron', 'status_code_retries', 2),)
LENIENT = {'driver_info': {'fail_on_binding_failure': False}}
FOUR_NICS = {'nics': ({},) * 4}
CLEAN, DEPLOY = ops.MANUAL, ops.TENANT
ROWS = [
    *(Row(f'healthy {op.name}', op) for op in ops.ALL),
    *(
        Row(f'slow switch, {op.name}', op, switch(35))
        for op in (CLEAN, DEPLOY)
    ),
    Row('very slow switch', CLEAN, switch(150)),
    Row('a port that takes 700 s', CLEAN, switch(700)),
    *(
        Row(f'{trouble.__name__}, {op.name}', op, trouble, fields=FOUR_NICS)
        for trouble in (one_session, slow_in_the_request, away_for_the_unplug)
        for op in (CLEAN, DEPLOY)
    ),
    Row('outage between two looks', CLEAN, outage_while_waiting),
    Row('dropped create', CLEAN, fault('POST', None), CONNECT_RETRIES),
    Row(
        'dropped create, not waiting',
        CLEAN,
        fault('POST', None),
        CONNECT_RETRIES,
        LENIENT,
    ),
    Row('busy at the create', CLEAN, fault('POST', 503), STATUS_RETRIES),
    Row('dropped update', ops.RAMDISK, fault('PUT', None), CONNECT_RETRIES),
    Row('dropped delete', DEPLOY, fault('DELETE', None), CONNECT_RETRIES),
    Row('no subnets', CLEAN, fault('GET', 500, kind='subnets'), later=WIRED),
    Row(
        'no count of addresses',
        CLEAN,
        fault('GET', 403, times=9, kind='network-ip-availabilities'),
        fields={'nics': ({}, {})},
    ),
    Row(
        'a spare NIC is dead',
        CLEAN,
        second_nic_dead,
        fields={'nics': ({}, {})},
        stock_passes=False,
    ),
    Row(
        'a spare NIC has no link',
        CLEAN,
        fields={'nics': ({}, {'local_link_connection': {}})},
    ),
    Row(
        'a spare NIC is refused',
        CLEAN,
        flaky(None, 'refused'),
        fields={'nics': ({}, {})},
    ),
    Row(
        'a spare NIC times out',
        CLEAN,
        second_nic_times_out,
        fields={'nics': ({}, {})},
    ),
    Row('few addresses', CLEAN, few_addresses, fields={'nics': ({}, {})}),
    Row(
        'told not to wait',
        CLEAN,
        switch('binding_failed'),
        fields=LENIENT,
        wired=False,
    ),
    Row(
        'a pause after ACTIVE',
        CLEAN,
        switch(12),
        (('neutron', 'port_setup_delay', 10),),
    ),
    Row(
        'a node that is on',
        CLEAN,
        switch(5),
        fields={'power_state': 'power on'},
    ),
    Row('flat, with no driver', CLEAN, switch('binding_failed'), stock='flat'),
    Row('flat, healthy', DEPLOY, stock='flat'),
    Row('flat, in ERROR', CLEAN, switch('error'), stock='flat', rule=WIRED),
    Row('a stale port stays', CLEAN, stale_port_that_stays, rule=ALONE),
    Row('a refused create', CLEAN, flaky('refused'), stock_passes=False),
    Row('a refused VIF', DEPLOY, flaky('refused'), stock_passes=False),
    Row('dropped, no retries', CLEAN, fault('POST', None), stock_passes=False),
]


def attempt(world, row, interface):
    """Seconds until the boot and the BMC's commands, or None if it failed."""
    node = row.op.enroll(world, network_interface=interface, **row.fields)
    row.fault(world, node, row.op)
    started = world.clock.seconds
    row.op.start(node)
    while node.parked:
        world.run(5)
        node.run_agent() if row.op is DEPLOY else None
    world.neutron.faults.clear()
    if node.state != row.op.booted:
        return None
    boot = node.machine.boots[-1]
    # On ``flat`` the operator has wired the links, and Neutron sets none.
    if row.stock != 'flat' and row.wired:
        assert row.op.network in boot.vlans
    return boot.at - started, len(node.machine.ipmi_commands)


@pytest.mark.parametrize('row', ROWS, ids=lambda row: row.name)
def test_we_get_through_what_stock_does(world, override, row):
    for option in row.options:
        override(*option)
    theirs = attempt(world, row, row.stock)
    ours = attempt(world, row, f'{row.stock}-sync')
    assert bool(theirs) is row.stock_passes
    assert bool(ours) is not bool(row.rule)
    if theirs and ours:
        assert (ours[0] > theirs[0] + SLACK) is bool(row.later)
        assert ours[1] <= theirs[1]

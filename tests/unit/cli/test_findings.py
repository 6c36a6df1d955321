"""What ``audit`` finds and what it would touch, each limit from both sides."""

import pytest

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.model import ports
from tests.unit.cli import stand_in

BOOT = 'baremetal:none'
ELSEWHERE = '036a94e1-213d-49b8-8f48-1a9cfb7fe85f'
UNBOUND = {
    'binding_host_id': '',
    'binding_vif_type': 'unbound',
    'binding_profile': {},
    'status': 'DOWN',
}
HOST_ONLY = {
    'binding_vif_type': 'binding_failed',
    'binding_profile': {},
    'status': 'DOWN',
}
OFF = {'power_state': 'power off'}
BUSY = {'target_provision_state': 'active'}
DEPLOYED = {'driver_internal_info': {'neutron_sync_deployed': True}}
LOCKED = {'reservation': 'conductor'}


class Cloud(stand_in.Cloud):
    """Judged in memory, with no request."""

    def machine(self, state='active', **fields):
        self.last = self.node(provision_state=state, **fields)
        return self.cabled('e1')

    def cabled(self, port='e2'):
        link = {
            'switch_id': '00:00:00:00:00:00',
            'switch_info': f'leaf-{len(self.nics)}',
            'port_id': port,
        }
        return self.nic(self.last, local_link_connection=link)

    def stray(self, nic, **fields):
        return self.port(nic, None, **{'device_owner': 'compute:a'} | fields)

    def boot_port(self, nic, **fields):
        return self.port(nic, None, **{'device_id': nic['node_uuid']} | fields)

    def findings(self, complete=True, boot_networks=()):
        return findings.find(self.fleet(complete), boot_networks)

    def fleet(self, complete=True):
        nics = {node: [] for node in self.nodes}
        for nic in inventory.nics(self.nics, self.groups):
            nics[nic.node].append(nic)
        return port_index.PortIndex(
            map(inventory.ApiNode.from_json, self.nodes.values()),
            nics,
            map(ports.Port.from_json, self.ports),
            complete=complete,
        )

    def verdicts(self, **options):
        return [(f.problem, f.fix) for f in self.findings(**options)]


@pytest.fixture
def cloud():
    return Cloud()


@pytest.mark.parametrize(
    ('state', 'fields', 'fix'),
    [
        ('available', {}, 'unbind'),
        ('available', {'network_interface': 'flat-sync'}, 'unbind'),
        ('available', {'instance_uuid': ELSEWHERE}, None),
        ('available', {'reservation': '** Redacted **'}, None),
        ('available', {'network_interface': 'noop'}, None),
        ('clean failed', {'maintenance': True, **BUSY}, 'unbind'),
        ('inspect failed', OFF, 'unbind'),
        ('manageable', OFF, 'unbind'),
        ('error', OFF, 'unbind'),
        # Each of these may be running, and about to be adopted.
        ('manageable', {'power_state': 'power on'}, None),
        ('manageable', {'maintenance': True, **OFF}, None),
        ('inspect failed', {'power_state': 'power on'}, None),
        ('enroll', {}, None),
        ('adopt failed', OFF, None),
        ('error', {'power_state': 'power on'}, None),
        ('active', {}, None),
        ('active', OFF, None),
        ('rescue', {}, None),
        ('deploy failed', {**OFF, **BUSY}, None),
        ('rescue failed', {}, None),
        ('unrescue failed', {}, None),
        ('service failed', {}, None),
        ('a state yet to come', OFF, None),
        ('clean wait', {**OFF, **BUSY}, None),
        ('clean hold', BUSY, None),
        ('inspect wait', BUSY, None),
        ('wait call-back', BUSY, None),
        ('cleaning', {**BUSY, **LOCKED}, None),
        ('deploying', {**BUSY, **LOCKED}, None),
    ],
)
def test_a_stale_port_is_found_in_any_state_and_cleared_if_vacant(
    cloud, state, fields, fix
):
    cloud.stray(cloud.machine(state, **fields))
    assert cloud.verdicts() == [('still-bound', fix)]


@pytest.mark.parametrize(
    ('state', 'fields'),
    [('active', {}), ('available', {}), ('deleting', BUSY)],
)
def test_a_vif_that_is_being_detached_is_no_fault(cloud, state, fields):
    cloud.stray(cloud.machine(state, **fields, **LOCKED))
    assert cloud.verdicts() == []


def test_a_boot_port_that_is_being_made_is_no_fault(cloud):
    cloud.boot_port(cloud.machine('cleaning', **BUSY, **LOCKED))
    assert cloud.verdicts() == []


@pytest.mark.parametrize(
    ('state', 'fields', 'fix'),
    [
        ('available', {}, 'reset-mac'),
        ('available', {'device_id': ELSEWHERE}, None),
        ('available', {'binding_vnic_type': 'normal'}, 'reset-mac'),
        # A shelved virtual machine that stands in for the node.
        (
            'available',
            {'binding_vnic_type': 'normal', 'device_id': 'vm'},
            None,
        ),
        ('active', {}, None),
    ],
)
def test_an_unbound_port_that_holds_a_mac(cloud, state, fields, fix):
    cloud.stray(cloud.machine(state), **UNBOUND, **fields)
    assert cloud.verdicts() == [('holds-mac', fix)]


def test_an_operator_may_make_the_ports_of_a_noop_node(cloud):
    cloud.stray(
        cloud.machine('available', network_interface='noop'), **UNBOUND
    )
    cloud.stray(cloud.machine('active', network_interface='noop'))
    assert cloud.verdicts() == []


@pytest.mark.parametrize('interface', ['neutron', 'flat'])
def test_an_early_binding_is_stale_only_once_off_the_record(cloud, interface):
    nic = cloud.machine('available', network_interface=interface)
    port = cloud.port(nic, **HOST_ONLY)
    nic['internal_info']['tenant_vif_port_id'] = port['id'].upper()
    assert cloud.verdicts() == []
    nic['internal_info'].clear()
    assert cloud.verdicts() == [('still-bound', 'unbind')]


@pytest.mark.parametrize(
    ('state', 'fields', 'expected'),
    [
        ('available', {}, [('still-bound', 'unbind')]),
        ('available', {'network_interface': 'flat'}, [('still-bound', None)]),
        ('clean wait', BUSY, [('still-bound', None)]),
        ('manageable', OFF, [('still-bound', None)]),
        ('error', OFF, [('still-bound', None)]),
        ('manageable', {'power_state': 'power on'}, []),
        ('deploy failed', OFF, []),
        ('deploy hold', BUSY, []),
        ('active', {}, []),
    ],
)
def test_a_wired_vif_that_is_on_record(cloud, state, fields, expected):
    cloud.port(cloud.machine(state, **fields))
    assert cloud.verdicts() == expected


def test_a_vif_should_not_be_wired_beside_a_provisioning_port(cloud):
    cloud.port(cloud.machine('wait call-back', **BUSY))
    cloud.port(cloud.cabled(), 'provisioning')
    assert cloud.verdicts() == [('still-bound', None)]


@pytest.mark.parametrize(
    ('state', 'phase', 'expected'),
    [
        ('available', 'cleaning', [('left-behind', 'delete')]),
        ('clean failed', 'cleaning', [('left-behind', 'delete')]),
        ('clean wait', 'cleaning', []),
        ('clean wait', 'provisioning', [('left-behind', None)]),
        ('deploy failed', 'provisioning', []),
        ('deploy failed', 'cleaning', [('left-behind', None)]),
        ('service failed', 'servicing', []),
        ('rescue', 'rescuing', [('left-behind', None)]),
    ],
)
def test_a_boot_port_that_is_on_record(cloud, state, phase, expected):
    cloud.port(cloud.machine(state, **BUSY if 'wait' in state else {}), phase)
    assert cloud.verdicts() == expected


@pytest.mark.parametrize('binding', [{}, UNBOUND, HOST_ONLY])
def test_a_boot_port_of_a_vacant_node_is_deleted(cloud, binding):
    cloud.boot_port(cloud.machine('available'), **binding)
    assert cloud.verdicts() == [('left-behind', 'delete')]


def test_owner_and_network_do_not_get_a_port_deleted(cloud):
    port = cloud.boot_port(cloud.machine('available'), device_id=ELSEWHERE)
    named = {'boot_networks': [port['network_id']]}
    assert cloud.verdicts() == [('left-behind', 'unbind')]
    assert cloud.verdicts(**named) == [('left-behind', 'unbind')]
    port['description'] = ports.signature(cloud.last['uuid'])
    assert cloud.verdicts() == [('left-behind', 'delete')]
    port['device_owner'] = 'compute:a'
    assert cloud.verdicts(**named) == [('still-bound', 'unbind')]


def test_a_half_made_boot_port_is_reported(cloud):
    made = {'device_owner': '', 'mac_address': 'fa:16:3e:00:00:09'}
    cloud.boot_port(cloud.machine('available'), **UNBOUND, **made)
    assert cloud.verdicts() == [('left-behind', None)]


@pytest.mark.parametrize(
    ('vif', 'fix'), [('other NIC', 'delete'), ('same NIC', None), (None, None)]
)
def test_a_live_server_loses_a_boot_port_only_if_that_is_harmless(
    cloud, vif, fix
):
    nic = cloud.machine(**DEPLOYED)
    cloud.port(nic, 'provisioning')
    if vif:
        cloud.port(nic if vif == 'same NIC' else cloud.cabled())
    assert cloud.verdicts() == [('left-behind', fix)]


@pytest.mark.parametrize('status', ['DOWN', 'ERROR'])
def test_a_boot_port_stays_if_no_other_port_of_the_server_works(cloud, status):
    cloud.port(cloud.machine(**DEPLOYED), 'provisioning')
    cloud.port(cloud.cabled(), status=status)
    assert cloud.verdicts() == [('left-behind', None), ('not-active', None)]


def test_a_boot_port_stays_on_a_server_that_may_be_wired_by_hand(cloud):
    cloud.port(cloud.machine(), 'provisioning')
    cloud.port(cloud.cabled())
    assert cloud.verdicts() == [('left-behind', None)]


@pytest.mark.parametrize('state', ['active', 'available'])
def test_an_unbound_boot_port_that_names_another_nodes_link_stays(
    cloud, state
):
    link = cloud.machine(state)['local_link_connection']
    profile = {'binding_profile': {'local_link_information': [link]}}
    cloud.boot_port(cloud.machine('available'), **UNBOUND | profile)
    (finding,) = cloud.findings()
    assert (finding.problem, finding.fix) == ('left-behind', None)
    assert 'leaf-0 e1' in finding.detail


@pytest.mark.parametrize('state', ['active', 'available'])
def test_a_vif_on_a_member_of_a_portgroup_is_reported(cloud, state):
    nic = cloud.machine(state)
    vif = cloud.port(nic, **HOST_ONLY)
    nic['portgroup_uuid'] = ELSEWHERE
    (finding,) = cloud.findings()
    assert (finding.problem, finding.port) == ('mismatch', vif['id'])
    assert 'portgroup' in finding.detail


def test_a_boot_port_stays_if_its_own_link_is_that_of_a_vif(cloud):
    one, two = cloud.machine(**DEPLOYED), cloud.cabled()
    cloud.port(one, 'provisioning')
    # The links had been swapped in Ironic, and were then corrected.
    key = 'local_link_connection'
    one[key], two[key] = two[key], one[key]
    cloud.port(two)
    assert cloud.verdicts() == [('left-behind', None)]


@pytest.mark.parametrize('same_nic', [True, False])
def test_a_failed_deploy_with_a_vif_and_a_boot_port_wired(cloud, same_nic):
    nic = cloud.machine('deploy failed')
    cloud.port(nic)
    cloud.port(nic if same_nic else cloud.cabled(), 'provisioning')
    assert cloud.verdicts() == [('still-bound', None)] * same_nic


def test_another_ironics_unbound_boot_port_keeps_its_mac(cloud):
    cloud.boot_port(cloud.machine('available'), **UNBOUND, device_id=ELSEWHERE)
    assert cloud.verdicts() == [('left-behind', None)]


def test_a_live_servers_unrecorded_boot_port_needs_its_network_named(cloud):
    cloud.port(cloud.machine(**DEPLOYED))
    port = cloud.boot_port(cloud.cabled())
    named = {'boot_networks': [port['network_id']]}
    assert cloud.verdicts() == [('left-behind', None)]
    assert cloud.verdicts(**named) == [('left-behind', 'delete')]
    port['device_id'] = ELSEWHERE
    assert cloud.verdicts(**named) == [('left-behind', None)]


@pytest.mark.parametrize('by_owner', [True, False])
@pytest.mark.parametrize('state', ['active', 'available'])
def test_a_subport_is_never_touched(cloud, state, by_owner):
    nic = cloud.machine(state)
    parent = cloud.port(nic, **HOST_ONLY if state == 'available' else {})
    if by_owner:
        cloud.stray(nic, device_owner='trunk:subport')
    else:
        subport = cloud.stray(nic, **UNBOUND, device_owner='')
        parent['trunk_details'] = {'sub_ports': [{'port_id': subport['id']}]}
    fixes = [fix for _, fix in cloud.verdicts()]
    assert fixes == [None] * (state == 'available')


@pytest.mark.parametrize('host', ['compute-1', ELSEWHERE, 'the node'])
def test_a_virtual_machines_port_is_none_of_our_business(cloud, host):
    nic = cloud.machine('available')
    cloud.stray(
        nic,
        binding_host_id=nic['node_uuid'] if host == 'the node' else host,
        binding_vnic_type='normal',
        binding_vif_type='ovs',
        binding_profile={},
    )
    assert cloud.verdicts() == []


@pytest.mark.parametrize(
    ('owner', 'found'),
    [('compute:a', 1), ('', 1), (BOOT, 1), ('manila:share', 0)],
)
def test_the_port_of_a_deleted_or_foreign_node_is_only_reported(
    cloud, owner, found
):
    cloud.stray(cloud.machine('available'), device_owner=owner)
    del cloud.nodes[cloud.nics.pop()['node_uuid']]
    assert cloud.verdicts() == [('no-node', None)] * found
    assert cloud.verdicts(complete=False) == []


@pytest.mark.parametrize('mac', [{}, {'mac_address': 'fa:16:3e:00:00:09'}])
def test_another_ironics_port_on_our_machine_is_only_reported(cloud, mac):
    cloud.stray(cloud.machine('available'), binding_host_id=ELSEWHERE, **mac)
    assert cloud.verdicts() == [('still-bound', None)]


@pytest.mark.parametrize('how', ['recabled', 'same record', 'unseen node'])
def test_a_switch_port_that_may_serve_another_is_not_reset(cloud, how):
    nic = cloud.machine('available')
    stale = cloud.stray(nic)
    other = cloud.machine()
    other['local_link_connection'] = nic['local_link_connection']
    if how == 'recabled':
        nic['local_link_connection'] = {'switch_info': 'new', 'port_id': 'e1'}
        other['local_link_connection'] = {}
    elif how == 'unseen node':
        cloud.port(other)
        del cloud.nodes[cloud.nics.pop()['node_uuid']]
    (found,) = (f for f in cloud.findings() if f.port == stale['id'])
    assert (found.fix, 'cabling' in found.detail) == (None, True)


@pytest.mark.parametrize(
    ('theirs', 'fix'),
    [
        ({'switch_id': 'AA:BB:CC:00:00:01', 'port_id': 'Ethernet1'}, None),
        ({'switch_info': 'leaf', 'port_id': 'ethernet1'}, None),
        ({'switch_id': 'aa:bb:cc:00:00:02', 'port_id': 'Ethernet1'}, 'unbind'),
    ],
)
def test_a_shared_switch_port_is_told_by_either_name(cloud, theirs, fix):
    nic = cloud.machine('available')
    nic['local_link_connection'] = {
        'switch_id': 'aa:bb:cc:00:00:01',
        'switch_info': 'leaf',
        'port_id': 'Ethernet1',
    }
    cloud.stray(nic)
    cloud.machine()['local_link_connection'] = theirs
    assert cloud.verdicts() == [('still-bound', fix)]


def test_switches_that_share_a_made_up_id_are_told_apart(cloud):
    cloud.port(cloud.machine())
    cloud.stray(cloud.machine('available'))
    assert cloud.verdicts() == [('still-bound', 'unbind')]


def test_a_port_that_another_node_has_on_record_stays(cloud):
    port = cloud.stray(cloud.machine('available'))
    other = cloud.machine('available')
    other['internal_info']['tenant_vif_port_id'] = port['id']
    assert cloud.verdicts() == [
        ('still-bound', None),
        ('bound-elsewhere', None),
    ]


def test_a_smart_nics_port_is_told_by_host_and_mac(cloud):
    node = cloud.node(provision_state='available')
    link = {'hostname': 'DPU', 'port_id': 'rep0'}
    nic = cloud.nic(node, is_smartnic=True, local_link_connection=link)
    smart = {'binding_host_id': 'DPU', 'binding_vnic_type': 'smart-nic'}
    cloud.stray(nic, **smart, mac_address='fa:16:3e:00:00:09')
    assert cloud.verdicts() == []
    cloud.stray(nic, **smart)
    assert cloud.verdicts() == [('still-bound', 'unbind')]


@pytest.mark.parametrize(
    ('state', 'fields', 'phase', 'expected'),
    [
        ('available', {}, 'tenant', ('missing', 'detach')),
        (
            'available',
            {'instance_uuid': ELSEWHERE},
            'tenant',
            ('missing', None),
        ),
        ('deploy failed', {}, 'tenant', ('missing', None)),
        ('available', {}, 'cleaning', ('missing', None)),
        ('active', {}, 'tenant', ('not-active', None)),
        ('rescue', {}, 'tenant', ('not-active', None)),
        ('clean wait', BUSY, 'cleaning', ('not-active', None)),
    ],
)
def test_a_record_of_a_port_that_is_gone(
    cloud, state, fields, phase, expected
):
    cloud.port(cloud.machine(state, **fields), phase)
    cloud.ports.clear()
    assert cloud.verdicts() == [expected]


@pytest.mark.parametrize(
    'change',
    [
        {'address': '52:54:00:ff:ff:ff'},
        {'local_link_connection': {'switch_info': 'new', 'port_id': 'e1'}},
    ],
)
def test_a_nic_that_has_changed_under_its_vif(cloud, change):
    nic = cloud.machine()
    cloud.port(nic)
    nic.update(change)
    assert cloud.verdicts() == [('mismatch', None)]


def test_a_vif_on_another_link_is_to_be_rewired(cloud):
    nic = cloud.machine()
    cloud.port(nic)
    nic['local_link_connection'] = {'switch_info': 'new', 'port_id': 'e1'}
    (found,) = cloud.findings()
    assert '"ironic-neutron-sync rewire node-0 --apply"' in found.detail
    assert 'detach' not in found.detail


def test_a_switch_that_was_given_a_name_is_the_same_switch(cloud):
    nic = cloud.machine()
    link = {'switch_id': 'aa:bb:cc:00:00:01', 'port_id': 'e1'}
    nic['local_link_connection'] = link
    cloud.port(nic)
    link['switch_info'] = 'leaf-1'
    assert cloud.verdicts() == []


@pytest.mark.parametrize('status', ['DOWN', 'ACTIVE'])
def test_an_adopted_nodes_vif_is_said_never_to_have_been_wired(cloud, status):
    cloud.port(cloud.machine(), **HOST_ONLY | {'status': status})
    (found,) = cloud.findings()
    assert (found.problem, found.fix) == ('not-active', None)
    assert 'never wired' in found.detail
    assert 'local_link_connection' not in found.detail
    cloud.last['network_interface'] = 'flat'
    assert cloud.findings() == []


def test_a_bind_that_had_a_link_and_failed_blames_the_link(cloud):
    cloud.port(cloud.machine(), binding_vif_type='binding_failed')
    assert 'local_link_connection' in cloud.findings()[0].detail


@pytest.mark.parametrize(
    ('links', 'fix'),
    [('text', 'unbind'), ([1, None], 'unbind'), ([{'port_id': ['a']}], None)],
)
def test_any_profile_can_be_read(cloud, links, fix):
    profile = {'local_link_information': links}
    cloud.stray(cloud.machine('available'), binding_profile=profile)
    assert cloud.verdicts() == [('still-bound', fix)]

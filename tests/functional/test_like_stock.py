"""Our interfaces leave Neutron and Ironic just as the stock ones do."""

import json
import re

import pytest

from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.hardware import nodes
from ironic_neutron_sync.model.ports import signature
from tests import lab as labs
from tests.functional import wiring

PXE = labs.Nic()
NO_PXE = labs.Nic(pxe_enabled=False)
MIXED = [
    PXE,
    NO_PXE,
    labs.Nic(linked=False),
    labs.Nic(linked=False, client_id='ff:00:00:00:00:00:02:00:00:02:c9:00'),
]
BOND = [labs.Nic(portgroup='bond')] * 2
CABLED = [labs.Nic(fields={'physical_network': 'physnet1'}), NO_PXE]

V4 = {'ip_version': 4, 'cidr': '10.99.0.0/24'}
V6 = {
    'ip_version': 6,
    'cidr': 'fd00:99::/64',
    'ipv6_address_mode': 'dhcpv6-stateful',
    'ipv6_ra_mode': 'dhcpv6-stateful',
}

# These differ between any two ports.
VOLATILE = ('id', 'created_at', 'updated_at', 'revision_number')


def settled_port(lab, node, port):
    def read():
        fields = lab.cloud.network.get(f'/ports/{port}').json()['port']
        pending = fields['binding:vif_type'] == 'other'
        return (fields['status'] == 'ACTIVE' or not pending) and fields

    fields = node.wait_until(read, 'the switch')
    if fields['mac_address'] not in {nic.mac for nic in node.nics}:
        fields['mac_address'] = 'GENERATED'
    fields['fixed_ips'] = sorted(ip['subnet_id'] for ip in fields['fixed_ips'])
    fields['extra_dhcp_opts'].sort(key=str)
    # The one difference: the plugin signs its boot ports.
    if fields['description'] == signature(node.id):
        fields['description'] = ''
    return {k: v for k, v in fields.items() if k not in VOLATILE}


def describe(lab, node, vifs=()):
    """A node's ports and internal_info, without what identifies the node."""
    names = {vif: f'VIF {index}' for index, vif in enumerate(vifs)}
    for port in wiring.boot_ports(lab, node):
        names[port.id] = f'PORT OF {port.mac_address}'
    found = {port: settled_port(lab, node, port) for port in names}
    names[node.id] = 'NODE'
    groups = nodes.call(lab.cloud, 'GET', f'/nodes/{node}/portgroups/detail')
    text = json.dumps(
        {
            'ports': found,
            'nics': wiring.internal_info(lab, node),
            'groups': [each['internal_info'] for each in groups['portgroups']],
        }
    )
    names |= {nic.mac: f'NIC {index}' for index, nic in enumerate(node.nics)}
    names |= {each['uuid']: 'GROUP' for each in groups['portgroups']}
    for value, name in names.items():
        text = text.replace(value, name)
    return json.loads(re.sub(r'Ethernet\d+/', 'Ethernet/', text))


def twins(lab, nics, parent='neutron', driver_info=None, **fields):
    """Two like nodes. Stock's wait, which is slow, changes no port."""
    info = driver_info or {}
    return [
        lab.enroll(nics, network_interface=name, driver_info=own, **fields)
        for name, own in (
            (parent, info | {'fail_on_binding_failure': False}),
            (f'{parent}-sync', info),
        )
    ]


def cleaning_ports(lab, nics, **fields):
    """Check that both boot a cleaning alike, and return the ports."""
    pair = twins(lab, nics, state='manageable', **fields)
    for node in pair:
        wiring.stop_in_cleaning(lab, node)
    for node in pair:
        wiring.await_boot(lab, node, 'clean wait')
    stock, ours = (describe(lab, node) for node in pair)
    assert ours == stock
    assert not wiring.notes(pair[1], 'DHCP readiness')
    for node in pair:
        node.provision('abort')
    for node in pair:
        node.wait_for('clean failed')
        wiring.assert_no_boot_port_is_left(lab, node)
    return ours['ports']


@pytest.mark.every_release
@pytest.mark.parametrize(
    ('nics', 'fields', 'expected'),
    [
        (MIXED, {}, [0, 3]),
        pytest.param(
            MIXED, {'parent': 'flat'}, [0, 2, 3], marks=pytest.mark.long
        ),
        pytest.param(
            BOND, {'boot_interface': 'pxe'}, [0, 1], marks=pytest.mark.long
        ),
        pytest.param(CABLED, {}, [0], marks=pytest.mark.long),
        pytest.param([labs.Nic(smart=True)], {}, [0], marks=pytest.mark.long),
    ],
    ids=['mixed', 'flat', 'portgroup', 'physical-network', 'smart-nic'],
)
def test_boot_ports_match(lab, nics, fields, expected):
    ports = cleaning_ports(lab, nics, **fields)
    assert sorted(ports) == [f'PORT OF NIC {index}' for index in expected]


@pytest.mark.long
def test_boot_ports_match_with_virtual_media(lab):
    ports = cleaning_ports(
        lab,
        [PXE, NO_PXE],
        driver='redfish',
        boot_interface='redfish-virtual-media',
        driver_info={'deploy_iso': enrolment.image(lab.site)},
    )
    assert len(ports) == 2


@pytest.mark.long
@pytest.mark.every_release
@pytest.mark.parametrize(
    'subnets', [[V6], [V4, V6]], ids=['ipv6', 'dual-stack']
)
def test_boot_ports_match_with_ipv6(lab, subnets):
    network = lab.cloud.network.create_network().id
    for subnet in subnets:
        lab.cloud.network.create_subnet(network_id=network, **subnet)
    (port,) = cleaning_ports(
        lab, [PXE], driver_info={'cleaning_network': network}
    ).values()
    families = {option['ip_version'] for option in port['extra_dhcp_opts']}
    assert families == {subnet['ip_version'] for subnet in subnets}


@pytest.mark.parametrize(
    'parent', ['neutron', pytest.param('flat', marks=pytest.mark.long)]
)
def test_a_deploy_and_its_teardown_match(lab, parent):
    infiniband = labs.Nic(client_id=MIXED[3].client_id)
    pair = twins(lab, [infiniband, NO_PXE, *BOND], parent)
    vifs = {node: node.attach_vifs() for node in pair}

    def assert_alike():
        stock, ours = (describe(lab, node, vifs[node]) for node in pair)
        assert ours == stock

    for node in pair:
        lab.machine(node).pause_agent()
        node.start_deploy()
    for node in pair:
        node.wait_for('wait call-back', step='deploy')
    assert_alike()
    for node in pair:
        lab.machine(node).resume_agent()
    for node in pair:
        node.wait_for('active')
    assert_alike()
    for node in pair:
        node.provision('deleted')
    for node in pair:
        node.wait_for('available')
        wiring.assert_no_boot_port_is_left(lab, node)
    assert_alike()


@pytest.mark.long
def test_boot_ports_match_with_security_groups_and_all_ports(make_lab):
    lab = make_lab(ironic={'neutron': {'add_all_ports': True}})
    group = lab.cloud.network.create_security_group(name='boot').id
    lab.ironic_conf.update(
        {'neutron': {'cleaning_network_security_groups': group}}
    )
    lab.ironic.restart()
    ports = cleaning_ports(lab, MIXED)
    assert [
        (len(port['fixed_ips']), port['security_groups'])
        for _, port in sorted(ports.items())
    ] == [(1, [group]), (0, [group]), (1, [group])]

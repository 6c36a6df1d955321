"""A node with two NICs, and a tenant's port that is bound to the first."""

import dataclasses

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports

MAC, MAC_2 = '52:54:00:00:00:aa', '52:54:00:00:00:bb'
LINK = {'switch_id': '0a:00:00:00:00:01', 'port_id': 'Eth1'}
LINK_2 = LINK | {'port_id': 'Eth7'}


def nic(mac, links, vifs=(), smart=None):
    return needs.Nic(
        uuid=mac,
        mac=mac,
        label='',
        vifs=dict(vifs),
        pxe_enabled=True,
        in_portgroup=False,
        smart_nic_host=smart,
        links=links,
    )


def node(vifs=(), flat=False, smart=None, second_vifs=()):
    nics = [nic(MAC, [LINK], vifs, smart), nic(MAC_2, [LINK_2], second_vifs)]
    return needs.Node(uuid='node', nics=nics, flat=flat, boots_by_pxe=True)


def port(links=(LINK,), **changes):
    usual = ports.Port(
        id='port',
        network='tenant',
        mac=MAC,
        owner='compute:nova',
        device='instance',
        host='node',
        vif_type='other',
        status='ACTIVE',
        profile={'local_link_information': list(links)},
    )
    return dataclasses.replace(usual, **changes)

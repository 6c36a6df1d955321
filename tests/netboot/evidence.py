"""What shows that a guest has booted, and on which network."""

from tests.functional import wiring


def assert_booted_on(lab, guest, network):
    report = guest.await_boot()
    assert report, guest.console
    (port,) = lab.cloud.network.ports(mac_address=guest.node.nics[0].mac)
    assert report['address'] == port.fixed_ips[0]['ip_address']
    # The switch's driver says ACTIVE even if its commands have failed.
    assert guest.vlan == lab.rack.vlan(network)
    assert set(wiring.networks_booted(lab, guest.node)) == {network}

"""The Neutron resources that have a status, and what its values mean."""

import dataclasses

from ironic_neutron_sync.model import enums


class Kind(enums.StrEnum):
    """A type of Neutron resource."""

    PORT = 'port'
    NETWORK = 'network'
    ROUTER = 'router'
    FLOATING_IP = 'floating-ip'
    TRUNK = 'trunk'
    FIREWALL_GROUP = 'firewall-group'
    VPN_SERVICE = 'vpn-service'
    IPSEC_SITE_CONNECTION = 'ipsec-site-connection'
    TAP_SERVICE = 'tap-service'
    TAP_FLOW = 'tap-flow'


@dataclasses.dataclass(frozen=True)
class Traits:
    """A status that is not named here is waited out."""

    #: As a sentence begins with it.
    noun: str
    #: The collection's path in Neutron's API.
    path: str
    ready: tuple[str, ...] = ('ACTIVE',)
    failed: tuple[str, ...] = ('ERROR',)
    down: tuple[str, ...] = ('DOWN',)
    #: ``admin_state_up=false`` stops its traffic.
    can_be_disabled: bool = True


TRAITS = {
    Kind.PORT: Traits('Port', 'ports'),
    Kind.NETWORK: Traits('Network', 'networks'),
    Kind.ROUTER: Traits('Router', 'routers', down=()),
    Kind.FLOATING_IP: Traits(
        'Floating IP', 'floatingips', can_be_disabled=False
    ),
    # A degraded trunk stays so until somebody removes the failed subports.
    # Its admin state only locks it against such changes.
    Kind.TRUNK: Traits(
        'Trunk', 'trunks', failed=('ERROR', 'DEGRADED'), can_be_disabled=False
    ),
    Kind.FIREWALL_GROUP: Traits(
        'Firewall group', 'fwaas/firewall_groups', down=('DOWN', 'INACTIVE')
    ),
    Kind.VPN_SERVICE: Traits('VPN service', 'vpn/vpnservices'),
    Kind.IPSEC_SITE_CONNECTION: Traits(
        'IPsec site connection', 'vpn/ipsec-site-connections'
    ),
    Kind.TAP_SERVICE: Traits(
        'Tap service', 'taas/tap_services', can_be_disabled=False
    ),
    Kind.TAP_FLOW: Traits('Tap flow', 'taas/tap_flows', can_be_disabled=False),
}


def parse(name: str) -> Kind:
    """A kind as people type it, or ValueError."""
    if isinstance(name, Kind):
        return name
    words = str(name).lower().replace('_', ' ').replace('-', ' ').split()
    for kind in Kind:
        if kind.replace('-', '') == ''.join(words):
            return kind
    raise ValueError(f'kind {name!r} is not one of {", ".join(Kind)}')


def key(kind: Kind, id_: str) -> str:
    """What a read calls a resource, so that no router passes for a port."""
    return id_ if kind is Kind.PORT else f'{kind}/{id_}'


def split(key: str) -> tuple[Kind, str]:
    kind, _, id_ = key.rpartition('/')
    return (Kind(kind) if kind else Kind.PORT), id_

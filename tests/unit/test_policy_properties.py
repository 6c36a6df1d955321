"""Over random fleets, what the policy allows does no harm.

Each case is made from the truth: who is cabled where, who made the port, and
what the server runs on. The policy sees only what the records would show.
"""

import collections
import dataclasses
import random
import uuid

import pytest

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from tests.unit import fleet

Verb = policy.Verb
CASES = 4000
PLACES = [(switch, port) for switch in range(3) for port in range(4)]
STATES = {
    'active': True,
    'clean wait': True,
    'rescue': True,
    'deploying': True,
    'available': False,
}


def spelt(dice, place):
    """A link as somebody may have typed it."""
    switch, port = place
    link = {
        'switch_info': f'leaf-{switch}',
        'switch_id': dice.choice([f'0a:0:0:0:0:{switch}', '00:' * 5 + '00']),
        'port_id': f'Eth{port}',
    }
    style = dice.choice([str, str.upper, ' {} '.format])
    return {key: style(text) for key, text in link.items()}


@dataclasses.dataclass
class Case:
    write: policy.Write
    facts: policy.Facts
    #: The places that the switch would reset, and that it would set.
    reset: set
    plugged: set
    own: set
    held: set
    of_others_in_use: set
    carrying_the_server: set
    made_by_ironic: bool


def case(dice):
    own = dice.sample(PLACES, dice.randint(1, 3))
    # Some of these records are wrong, and name a link of this node's.
    others = [
        (dice.choice(PLACES), dice.choice(list(STATES)))
        for _ in range(dice.randint(0, 7))
    ]
    old = dice.sample(dice.choice([own, PLACES]), 1) + dice.sample(
        PLACES, dice.random() < 0.2
    )
    made = dice.random() < 0.5
    port = _port(dice, old, made)
    recorded = dice.random() < 0.5
    phase = needs.Phase.CLEANING if made else needs.Phase.TENANT
    vifs = [{needs.Phase.TENANT: f'vif-{n}'} for n in range(len(own))]
    vifs = [vif if dice.random() < 0.4 else {} for vif in vifs]
    if recorded:
        vifs[0] = vifs[0] | {phase: port.id}
    attaching = [port.id] if recorded and dice.random() < 0.5 else []
    by_hand = dice.sample(own, dice.random() < 0.3)
    adopted, occupancy = dice.random() < 0.5, dice.choice([*policy.Occupancy])
    carrying = set(own if adopted else by_hand) | {
        place
        for place, vif in zip(own, vifs, strict=True)
        if vif.get(needs.Phase.TENANT) not in (None, *attaching)
    }
    held = dice.sample(PLACES, dice.randint(0, 2))
    nics = [
        fleet.nic(f'mac-{n}', [spelt(dice, place)], vifs[n])
        for n, place in enumerate(own)
    ]
    facts = policy.Facts(
        node=needs.Node(uuid='node', nics=nics, flat=False, boots_by_pxe=True),
        instance=dice.choice([None, 'instance']),
        occupancy=occupancy,
        claims=[
            policy.Claim(
                'other', spelt(dice, place), policy.in_use(state, True)
            )
            for place, state in others
        ],
        bound=[fleet.port([spelt(dice, p)], id='by-hand') for p in by_hand],
        deployed=not adopted,
        attaching=attaching,
        guarded=dice.random() < 0.5,
        held=[spelt(dice, place) for place in held],
    )
    verb = dice.choice(list(Verb))
    to = dice.sample(dice.choice([own, PLACES]), 1) * (verb is Verb.BIND)
    unbinds = port.host and verb in (Verb.BIND, Verb.UNBIND)
    replugs = port.host and verb in (Verb.CREATE, Verb.UPDATE)
    return Case(
        policy.Write(
            verb,
            port,
            to=[spelt(dice, place) for place in to],
            as_stock=dice.random() < 0.5,
            boot_networks=['boot'],
        ),
        facts,
        reset=set(old if unbinds or verb is Verb.DELETE else ()),
        plugged=set(old if replugs else to),
        own=set(own),
        held=set(own) & set(held),
        of_others_in_use={place for place, state in others if STATES[state]},
        carrying_the_server=carrying
        if occupancy is policy.Occupancy.RUNNING
        else set(),
        made_by_ironic=made,
    )


def _port(dice, places, made):
    port = fleet.port(
        [spelt(dice, place) for place in places],
        host=dice.choice(['node', 'node', 'other', '']),
        mac=dice.choice(['mac-0', 'another']),
        network=dice.choice(['boot', 'tenant']),
        owner=ports.BOOT_OWNER,
    )
    some_id = str(uuid.UUID(int=dice.getrandbits(128)))
    if made:
        device = dice.choice(['node', 'instance', some_id])
        signed = dice.choice(['', ports.signature('node')])
        return dataclasses.replace(port, device=device, description=signed)
    # A tenant may choose Ironic's owner and network, and has the NIC's MAC.
    return dataclasses.replace(
        port,
        **dice.choice(
            [
                {'device': ''},
                {'device': 'my-server'},
                {'device': some_id, 'mac': 'another'},
                {'device': some_id, 'subports': ()},
                {'device': 'instance', 'owner': 'compute:nova'},
            ]
        ),
    )


@pytest.mark.parametrize('seed', range(3))
def test_what_is_allowed_does_no_harm(seed):
    dice, allowed = random.Random(seed), collections.Counter()
    for _ in range(CASES):
        each = case(dice)
        if policy.judge(each.write, each.facts):
            continue
        write, changed = each.write, each.reset | each.plugged
        allowed[write.verb, write.as_stock] += bool(changed)
        # Where two records name a link, only Ironic's own request is sent,
        # and under the guard not even that.
        theirs = each.of_others_in_use - each.held
        assert not changed & theirs - (each.own if write.as_stock else set())
        assert not (each.facts.guarded and changed & theirs), each
        assert write.as_stock or not each.reset & each.carrying_the_server, (
            each
        )
        assert write.verb is not Verb.DELETE or each.made_by_ironic, each
    # A policy that refused everything would be harmless too.
    assert len(allowed) == 2 * len(Verb)
    assert min(allowed.values()) > 10

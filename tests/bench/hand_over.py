"""What ``prove_isolation`` costs a hand-over: undeploy to cleaning's power-on.

Each node has two NICs on two switches, and a tenant's VIF on each. Either both
have the PXE flag, or only the first. The real networking-generic-switch drives
fake devices, which take 2.5 s over a session during the hand-over. Stock, the
option off and the option on take turns in one conductor, one node at a time
on a quiet cloud. Each figure is a median.
"""

import time

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import probing
from tests.bench import runs

TITLE = 'The proof of isolation in a hand-over'

_ALL_PXE = 'every NIC has the PXE flag'
_LAYOUTS = {
    _ALL_PXE: [labs.Nic(), labs.Nic()],
    'a VIF on a NIC without it': [labs.Nic(), labs.Nic(pxe_enabled=False)],
}
_SIDES = ('stock', 'off', 'on')


def measure(run: runs.Run) -> figures.Samples:
    repeats = run.sizes.repeats
    samples: dict[str, dict[str, list[figures.Samples]]] = {
        name: {side: [] for side in _SIDES} for name in _LAYOUTS
    }
    with run.lab(probing.LINK_OPTIONS, generic_switches=2) as lab:
        for interface in boots.STOCK, boots.OURS:
            boots.warm_up(run, lab, interface)
        for index in range(repeats):
            for name, sides in samples.items():
                for side, taken in sides.items():
                    run.note(f'{index + 1} of {repeats}: {name}, {side}')
                    taken.append(_hand_over(lab, _LAYOUTS[name], side))
    return samples


def _hand_over(
    lab: labs.Lab, nics: list[labs.Nic], side: str
) -> figures.Samples:
    probing.ask(lab, f'links?prove_isolation={side == "on"}')
    node = lab.enroll(
        nics,
        network_interface=boots.STOCK if side == 'stock' else boots.OURS,
        deploy_interface='ramdisk',
    )
    node.attach_vifs()
    node.deploy()
    lab.cloud.baremetal.update_node(node.id, is_automated_clean_enabled=True)
    lab.machine(node).pause_agent()
    boots.settle(lab)
    with lab.switch.slow(node, seconds=runs.SWITCH):
        sent = time.time()
        node.provision('deleted')
        on = node.wait_until(
            lambda: lab.journal.records(
                'power', node=node, state='on', since=sent
            ),
            "the cleaning's power-on",
        )[0].time
    if lab.early_power_ons(node):
        raise labs.LabError(f'Powered on too soon. {node.describe()}')
    sessions = lab.journal.records('session', since=sent)
    return {
        'seconds': on - sent,
        'sessions': sum(each.time <= on for each in sessions),
    }


def rows(samples: figures.Samples) -> list[figures.Row]:
    return [_row(name, sides) for name, sides in samples.items()]


def _row(name: str, sides: figures.Samples) -> figures.Row:
    took, sessions = (
        {side: figures.median(sides[side], key) for side in _SIDES}
        for key in ('seconds', 'sessions')
    )
    stock, off, on = (
        f'{figures.duration(took[side])}, {sessions[side]:g} sessions'
        for side in _SIDES
    )
    free = (
        sessions['on'] <= sessions['off'] and took['on'] <= 1.05 * took['off']
    )
    return figures.Row(
        measure=f'Hand-over, {name}',
        stock=stock,
        ours=f'{on} (option off: {off})',
        target='no more sessions, +5%' if name == _ALL_PXE else '-',
        met=free if name == _ALL_PXE else None,
    )

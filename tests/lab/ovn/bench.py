"""What the proof costs on a healthy OVN, and beside a slow hypervisor."""

from collections.abc import Iterator
import contextlib
import statistics
import time

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.lab.ovn import trials

_MOST_ADDED = 0.5
_MOST_INCREMENTS = 10
# A little over half of Neutron's default agent_down_time.
_QUIET = 40
_SLOW = 5


def measure(lab: labs.Lab, lone: int, crowd: int) -> list[figures.Row]:
    ways = 'cleaning', 'ramdisk'
    lab.ovn.set_barrier(None)
    without = {way: _median_boot(lab, way, lone) for way in ways}
    lab.ovn.set_barrier('increment')
    rows = [
        _added(way, without[way], _median_boot(lab, way, lone)) for way in ways
    ]
    # Under the first, the proof runs before the release; under the second, it
    # cannot start until then.
    rows += _crowd(lab, crowd, 'the switch', _switch_held(lab))
    stopped = trials.controllers_stopped(lab.ovn)
    rows += _crowd(lab, crowd, 'the gateway', stopped)
    return rows + _beside_a_hypervisor(lab)


def _median_boot(lab: labs.Lab, way: str, count: int) -> float:
    """From the request to the power-on, for one node after another."""
    series = trials.enroll_all(lab, [way] * (count + 1))
    seconds = [_boot(lab, trial) for trial in series]
    # The first pays for imports and empty caches.
    return statistics.median(seconds[1:])


def _boot(lab: labs.Lab, trial: trials.Trial) -> float:
    asked = time.time()
    trial.start()
    seconds = boots.power_on(lab, trial.node).time - asked
    _await_unlocked(lab, trial.node)
    return seconds


def _beside_a_hypervisor(lab: labs.Lab) -> list[figures.Row]:
    """Single cleanings. It leaves a dead chassis behind."""

    def row(words: str) -> figures.Row:
        seconds = _boot(lab, trials.enroll(lab, 'cleaning'))
        return figures.Row(measure=words, ours=figures.duration(seconds))

    hypervisor = lab.ovn.add_chassis('compute', gateway=False)
    lab.ovn.settle()
    time.sleep(_QUIET)
    with hypervisor.south.delayed(_SLOW / 2):
        rows = [
            row(f'Boot, a quiet hypervisor answers {_SLOW} s late'),
            row('The next boot'),
        ]
    lab.ovn.settle()
    hypervisor.kill()
    time.sleep(_QUIET)
    return [*rows, row('Boot, a hypervisor has died'), row('The next boot')]


def _await_unlocked(lab: labs.Lab, node: labs.Node) -> None:
    node.wait_until(lambda: not boots.states(lab)[node.id][1], 'its unlock')


def _added(way: str, without: float, proven: float) -> figures.Row:
    return figures.Row(
        measure=f'Median boot, {way}',
        stock=figures.duration(without),
        ours=figures.duration(proven),
        target=f'under {_MOST_ADDED} s more',
        met=proven - without < _MOST_ADDED,
    )


@contextlib.contextmanager
def _switch_held(lab: labs.Lab) -> Iterator[None]:
    lab.switch.hold(None, network='provisioning')
    yield
    lab.switch.release(None, network='provisioning')


def _crowd(
    lab: labs.Lab,
    count: int,
    holder: str,
    held: contextlib.AbstractContextManager,
) -> list[figures.Row]:
    """Every port is held until the last node waits."""
    crowd = trials.enroll_all(lab, ['provisioning'] * count)
    nodes = [trial.node for trial in crowd]
    began, at_first = time.time(), lab.ovn.nb_cfg()
    with held:
        for index in range(count):
            boots.feed(lab, nodes, index, boots.DEPLOY)
        for node in nodes[-boots.IN_FLIGHT :]:
            node.wait_for('wait call-back', step='wait_for_provisioning_ports')
        released, at_release = time.time(), lab.ovn.nb_cfg()
    last = max(boots.power_on(lab, node).time for node in nodes)
    at_last = lab.ovn.nb_cfg()
    right = sum(trials.is_right(trials.exchange(lab, n)) for n in nodes)
    return [
        figures.Row(
            measure=f'Increments once {holder} releases {count} nodes',
            ours=f'{at_last - at_release} in {last - released:.0f} s',
            target=f'at most {_MOST_INCREMENTS}',
            met=at_last - at_release <= _MOST_INCREMENTS,
        ),
        figures.Row(
            measure='The same, from the first request',
            ours=f'{at_last - at_first} in {last - began:.0f} s',
        ),
        figures.Row(
            measure='Of those nodes, offered the boot file',
            ours=str(right),
            target=str(count),
            met=right == count,
        ),
    ]

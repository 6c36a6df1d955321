"""Many deploys waiting on a conductor with few workers.

The switch holds every port. One-port nodes (200 in a full run, on 50 workers)
are deployed three at a time, so that a 503 can only come from waiting. One of
ours counts as waiting if it is in its waiting state and has never been on.
Locks are the reservations that Ironic's API shows. Workers are counted inside
the conductor, less those busy before the first request: those of Ironic's
pools, and the threads on which the plugin resumes nodes. The plugin's waiter
and its queue's timer each serve all nodes, and show in the count of its
threads.

A port that has been DOWN for long is nudged, which takes its node's lock and a
thread for a moment. So the conductor is looked at 9 times, over at least 4 s.
A node's lock, or one of the plugin's threads, is held if every look finds it;
of Ironic's workers, the fewest seen busy count. The most locks that any one
look found are given too.

Then the switch lets all ports go at once, and each node is followed as far as
its power-on, which must be its only one and come after ACTIVE. The ramdisks
stay silent. Stock gets the same treatment on the same conductor afterwards,
up to its first 503.
"""

from tests.bench import boots
from tests.bench import figures
from tests.bench import pile_up
from tests.bench import runs

TITLE = 'Many deploys parked'


def measure(run: runs.Run) -> figures.Samples:
    return pile_up.measure(run, boots.DEPLOY)


def rows(samples: figures.Samples) -> list[figures.Row]:
    return pile_up.rows(samples, 'nodes')

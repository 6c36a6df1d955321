"""Many cleanings waiting on a conductor with few workers.

The method is that of ``parked``, with automated cleanings (200 in a full run,
on 50 workers) in place of deploys. ``[conductor]max_concurrent_clean`` is
raised out of the way, as a parked cleaning counts against it. A node is in
``clean wait`` both while parked and once booted, so the BMC's record tells
the two apart.
"""

from tests.bench import boots
from tests.bench import figures
from tests.bench import pile_up
from tests.bench import runs

TITLE = 'Many cleanings parked'


def measure(run: runs.Run) -> figures.Samples:
    return pile_up.measure(run, boots.CLEANING)


def rows(samples: figures.Samples) -> list[figures.Row]:
    return pile_up.rows(samples, 'cleanings')

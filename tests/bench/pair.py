"""Two labs side by side, one without the plugin and one with it."""

from collections.abc import Iterator
import contextlib

from tests import lab as labs
from tests.bench import boots
from tests.bench import runs


@contextlib.contextmanager
def start(run: runs.Run) -> Iterator[dict[str, labs.Lab]]:
    """Each has taken one node through its provisioning network."""
    with run.lab(plugin=False) as theirs, run.lab() as ours:
        boots.warm_up(run, theirs, boots.STOCK)
        boots.warm_up(run, ours, boots.OURS)
        for lab in (theirs, ours):
            boots.settle(lab)
        yield {'stock': theirs, 'ours': ours}

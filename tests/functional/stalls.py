"""For results that depend on a time limit of the product's own.

On a starved machine any process may stand still for seconds. The plugin then
rightly gives a request up, reads again or parks a node, and the test has not
seen the case that it is about.
"""

import functools
import re
import warnings

import pytest

from tests import lab as labs

TRIES = 3
_GAVE_UP = re.compile(rb'no answer within|timed out')


def at_best(attempt):
    """Whether one of a few runs is true. A stall only makes a run worse."""
    return any(attempt() for _ in range(TRIES))


def repeated_after_a_timeout(test):
    """Run a failed test again, but only if a request timed out during it.

    One whole run still has to pass.
    """

    @functools.wraps(test)
    def run(**fixtures):
        (lab,) = (f for f in fixtures.values() if isinstance(f, labs.Lab))
        for _ in range(TRIES - 1):
            before = _timeouts(lab)
            try:
                return test(**fixtures)
            except (Exception, pytest.fail.Exception) as failure:
                if _timeouts(lab) == before:
                    raise
                warnings.warn(f'Repeated after {failure!r}', stacklevel=1)
            lab.faults.clear()
            lab.switch.reset()
        return test(**fixtures)

    return run


def _timeouts(lab):
    logs = [lab.ironic.log, *lab.site.logs.glob('conductor-*.log')]
    return sum(len(_GAVE_UP.findall(log.read_bytes())) for log in logs)

"""Wake-ups that Ironic cannot take yet, with no periodic task to help."""

import queue
import threading
import types

from ironic.common import exception
import pytest

from ironic_neutron_sync.plugin import parking
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime

REFUSALS = [
    exception.NodeLocked(node='node', host='other'),
    exception.NoFreeConductorWorker(),
]


@pytest.mark.parametrize('refusal', REFUSALS, ids=lambda e: type(e).__name__)
def test_a_refused_resume_is_tried_again(override, monkeypatch, refusal):
    refusals, resumed = [refusal] * 3, queue.Queue()

    def start(manager, context, node_uuid, *rest):
        if refusals:
            raise refusals.pop()
        resumed.put(node_uuid)
        return True

    # One resume at a time, so that a refusal has to give its turn back.
    override('conductor', 'workers_pool_size', 4)
    manager = types.SimpleNamespace(_shutdown=threading.Event())
    monkeypatch.setattr(runtime, 'manager', lambda: manager)
    monkeypatch.setattr(resume, 'start', start)
    parking.Lot().wake(('node', 'attempt'), None, id)
    assert resumed.get(timeout=60) == 'node'

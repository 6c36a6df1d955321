import queue
import threading

from ironic_neutron_sync.plugin.events import outbox

PATIENCE = 60


class Receiver:
    def __init__(self):
        self.sent = queue.Queue()
        self.may_answer = threading.Semaphore(0)
        self.failure = None

    def __call__(self, ids):
        self.sent.put(sorted(ids))
        assert self.may_answer.acquire(timeout=PATIENCE)
        if self.failure:
            raise self.failure

    def next(self):
        return self.sent.get(timeout=PATIENCE)


def stalled_outbox():
    receiver = Receiver()
    box = outbox.Outbox('a conductor', receiver)
    box.offer(['first'])
    assert receiver.next() == ['first']
    return box, receiver


def test_what_arrives_during_a_send_is_merged_into_one():
    box, receiver = stalled_outbox()
    for ids in (['a', 'b'], ['b'], ['c']):
        box.offer(ids)
    receiver.may_answer.release(2)
    assert receiver.next() == ['a', 'b', 'c']


def test_a_stalled_outbox_holds_a_bounded_number_of_ids():
    box, receiver = stalled_outbox()
    for start in range(0, 100_000, 999):
        box.offer(map(str, range(start, start + 999)))
    receiver.may_answer.release(2)
    assert len(receiver.next()) == outbox.CAPACITY


def test_a_run_of_failures_is_logged_once_and_stops_nothing(caplog):
    box, receiver = stalled_outbox()
    receiver.failure = OSError('http://user:secret@host')
    for id_ in 'abc':
        box.offer([id_])
        receiver.may_answer.release()
        assert receiver.next() == [id_]
    receiver.may_answer.release()
    assert caplog.text.count('not reaching a conductor') == 1
    assert 'secret' not in caplog.text

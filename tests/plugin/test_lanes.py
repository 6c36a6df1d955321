import queue
import threading

from ironic_neutron_sync.plugin import lanes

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


def stalled_lane():
    receiver = Receiver()
    lane = lanes.Lane('a conductor', receiver)
    lane.offer(['first'])
    assert receiver.next() == ['first']
    return lane, receiver


def test_what_arrives_during_a_send_is_merged_into_one():
    lane, receiver = stalled_lane()
    for ids in (['a', 'b'], ['b'], ['c']):
        lane.offer(ids)
    receiver.may_answer.release(2)
    assert receiver.next() == ['a', 'b', 'c']


def test_a_stalled_lane_holds_a_bounded_number_of_ids():
    lane, receiver = stalled_lane()
    for start in range(0, 100_000, 999):
        lane.offer(map(str, range(start, start + 999)))
    receiver.may_answer.release(2)
    assert len(receiver.next()) == lanes.CAPACITY


def test_a_run_of_failures_is_logged_once_and_stops_nothing(caplog):
    lane, receiver = stalled_lane()
    receiver.failure = OSError('http://user:secret@host')
    for id_ in 'abc':
        lane.offer([id_])
        receiver.may_answer.release()
        assert receiver.next() == [id_]
    receiver.may_answer.release()
    assert caplog.text.count('not reaching a conductor') == 1
    assert 'secret' not in caplog.text

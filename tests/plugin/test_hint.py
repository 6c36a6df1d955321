from ironic_neutron_sync.plugin import telemetry


def test_the_hint_comes_after_five_polled_waits_and_then_hourly():
    hint = telemetry.EventHint()
    due = [t for t in range(0, 8000, 10) if hint.due_after_poll(t)]
    assert due == [40, 3640, 7240]


def test_one_event_silences_the_hint():
    hint = telemetry.EventHint(heard_event=True)
    assert not any(hint.due_after_poll(t) for t in range(100))

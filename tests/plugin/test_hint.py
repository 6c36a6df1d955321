from oslo_config import cfg
import pytest

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.plugin import telemetry


def test_the_hint_comes_after_five_polled_waits_and_then_hourly():
    hint = telemetry.EventHint()
    due = [t for t in range(0, 8000, 10) if hint.due_after_poll(t)]
    assert due == [40, 3640, 7240]


def test_one_event_silences_the_hint():
    hint = telemetry.EventHint(heard_event=True)
    assert not any(hint.due_after_poll(t) for t in range(100))


@pytest.mark.parametrize('middleware', [[], ['neutron-sync']])
def test_only_a_cloud_that_wants_events_gets_the_hint(
    override, caplog, middleware
):
    if 'middleware' not in cfg.CONF.api:
        pytest.skip('This Ironic has no events.')
    override('api', 'middleware', middleware)
    telemetry.woken(rules.Trigger.POLL, telemetry.EventHint(polled=9), 0)
    assert ('ending by polling' in caplog.text) == bool(middleware)

"""The conductor's real prover, which the world replaces."""

import dataclasses
import queue

from oslo_config import cfg
import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry

# The older releases are tested without the extra.
pytest.importorskip('ovs')


def test_a_database_that_is_away_counts_in_the_metric(monkeypatch, tmp_path):
    counted = queue.SimpleQueue()
    monkeypatch.setattr(
        type(telemetry._metrics()),
        'send_counter',
        lambda self, name, value: counted.put((name, value)),
    )
    ovn = conf.Ovn(f'unix:{tmp_path}/n', f'unix:{tmp_path}/s')
    settings = dataclasses.replace(conf.load(cfg.CONF), ovn=ovn)
    monkeypatch.setattr(conf, 'load', lambda _: settings)
    prover = process.Conductor(None, None)._prover()
    cancel = prover.watch(['port'], frozenset(), len)
    try:
        name, value = counted.get(timeout=60)
    finally:
        cancel()
    assert (name, value) == (f'{telemetry._PREFIX}.ovn_errors', 1)

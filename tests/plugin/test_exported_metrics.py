"""What the rules, the dashboard and the manual name is really exported.

The plugin goes through every kind of hold. Ironic's own collector and message
then carry the metrics to the real ironic-prometheus-exporter.
"""

import importlib
import re

from ironic.common import rpc
from ironic.conductor import manager
from oslo_config import cfg
import oslo_messaging
import pytest

from ironic_neutron_sync import releases
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import signs
from tests.functional import monitoring
from tests.plugin import operations as ops
from tests.plugin import test_boots
from tests.plugin.world import neutron

exporter = pytest.importorskip('ironic_prometheus_exporter.messaging')
GROUP = 'oslo_messaging_notifications'
# That import adds a required option, which other tests' files do not set.
cfg.CONF.unregister_opts(exporter.prometheus_opts, GROUP)

#: The waiter's and the prover's threads count these, and none runs here.
#: ``tests/functional/test_operations.py`` finds both in the exporter's output.
READ_ERRORS = {'neutron_errors', 'ovn_errors'}
SHORT = {'driver_info': {'neutron_sync_timeout': 5}}


@pytest.fixture
def collected(override, monkeypatch):
    """Ironic's store of metrics, under their statsd names."""
    override('metrics', 'backend', 'collector')
    module = releases.installed().metrics.replace('_utils', '_collector')
    monkeypatch.setattr(importlib.import_module(module), 'STATISTIC_DATA', {})
    monkeypatch.setattr(manager, 'METRICS', seams.metrics_logger('ironic'))
    telemetry._metrics.cache_clear()
    yield manager.METRICS.get_metrics_data()
    telemetry._metrics.cache_clear()


def export(world, directory):
    """The names of the series that Prometheus would scrape."""
    options = cfg.ConfigOpts()
    exporter.register_opts(options)
    options.set_override('location', directory, GROUP)
    transport = oslo_messaging.get_notification_transport(options, 'fake://')
    conductor = world.current.manager
    conductor.sensors_notifier = oslo_messaging.Notifier(
        transport,
        driver='prometheus_exporter',
        serializer=rpc.RequestContextSerializer(
            oslo_messaging.JsonPayloadSerializer()
        ),
    )
    conductor._sensors_conductor(world.context)
    (file,) = directory.iterdir()
    return dict(re.findall(r'^(\w+)({.*}) ', file.read_text(), re.M))


def pass_in_every_way(world):
    world.neutron.flaky['cleaning'] = ['refused']
    ops.MANUAL.enroll(world).clean()
    world.run(5)
    ops.RAMDISK.enroll(world).deploy()
    for by_event in True, False:
        node = ops.MANUAL.park(world)
        world.run(0.5)
        world.neutron.release()
        if by_event:
            world.event(node.hold['bindings'][0]['port'])
        world.run(5)
    node = ops.MANUAL.enroll(world, nics=({}, {}))
    world.neutron.switch[node.macs[1]] = 'error'
    node.clean()
    world.run(70)


def boot_in_every_way(world, override):
    override('conductor', 'clean_callback_timeout', 30)
    quick = {'driver_info': {'neutron_sync_boot_timeout': 10}}
    test_boots.started(world, ops.MANUAL).heartbeat()
    test_boots.started(world, ops.MANUAL, lost=2, **quick)
    world.run(15)
    world.run_with_timeouts(60)
    override('conductor', 'clean_callback_timeout', 1800)
    # Its deploy goes on once its script is gone.
    node = test_boots.started(world, ops.RAMDISK, lost=1)
    signs._path(node.record.uuid).unlink()
    world.run(15)


def fail_in_every_way(world, override):
    world.neutron.faults.append(neutron.Fault('POST', 403, times=9))
    ops.MANUAL.enroll(world).clean()
    world.neutron.faults.clear()
    ops.MANUAL.park(world)
    world.neutron.switch['cleaning'] = 'binding_failed'
    world.run(20)
    for status in None, 503, 403:
        ops.MANUAL.park(world, **SHORT)
        if status:
            world.neutron.faults.append(neutron.Fault('GET', status, 999))
        world.run(20)
        world.neutron.faults.clear()
    ops.MANUAL.park(world)
    override('neutron_sync', 'mode', 'off')
    world.run(15)


def test_each_metric_in_use_is_exported(collected, world, override, tmp_path):
    world.run()
    boot_in_every_way(world, override)
    override('neutron_sync', 'wait_for_subports', True)
    pass_in_every_way(world)
    for name in 'ovn_nb_connection', 'ovn_sb_connection':
        override('neutron_sync', name, f'unix:{tmp_path}/unused')
    ops.MANUAL.enroll(world).clean()
    world.run(5)
    fail_in_every_way(world, override)

    series = export(world, tmp_path)
    missing = {
        pattern.removeprefix('ironic_neutron_sync_')
        for pattern in monitoring.metrics_used()
        if not any(re.fullmatch(pattern, name) for name in series)
    }
    assert missing == READ_ERRORS
    # The rules take a missing counter's labels from the gauge.
    counted = (k for k in series if 'neutron_sync' in k and '_time' not in k)
    (labels,) = {series[name] for name in counted}
    assert 'hostname="one"' in labels

    ours = [n.partition('neutron_sync.')[2] for n in collected]
    kinds = {name.partition('.')[0] for name in ours if name} | READ_ERRORS
    assert kinds == monitoring.documented('Metrics')
    outcomes = {n.partition('.')[2] for n in ours if n.startswith('outcome')}
    assert (
        outcomes == set(summary.Outcome) == monitoring.documented('Outcomes')
    )
    ends = {n.partition('.')[2] for n in ours if n.startswith('boots.')}
    assert ends == set(boot_summary.BootOutcome)
    assert ends == monitoring.documented('How a boot ends')

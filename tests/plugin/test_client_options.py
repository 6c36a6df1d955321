"""Ironic's [neutron] options reach the plugin's client."""

import subprocess
import sys

import pytest
import requests

from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.waiter import thread
from tests.unit.simulation import A


@pytest.fixture
def plugin(world):
    return process.Conductor(world.clock, workqueue.Queue(world.clock, 1))


@pytest.mark.parametrize(
    ('option', 'used'), [(7, 7), (None, thread.READ_TIMEOUT)]
)
def test_reads_have_the_configured_timeout(
    world, plugin, override, monkeypatch, option, used
):
    timeouts = set()

    def send(session, request, timeout, **kwargs):
        timeouts.add(timeout)
        return world.send(request)

    override('neutron', 'timeout', option)
    monkeypatch.setattr(requests.Session, 'send', send)
    plugin.waiter.watch([A], 0).exception(60)
    assert timeouts == {used}


@pytest.mark.parametrize(('method', 'tries'), [('GET', 4), ('POST', 1)])
@pytest.mark.parametrize('option', ['connect_retries', 'status_code_retries'])
def test_all_but_a_post_is_retried_as_configured(
    world, plugin, override, option, method, tries
):
    def drop(method, path):
        raise requests.ConnectionError

    override('neutron', option, 3)
    world.neutron.down = True
    if option == 'connect_retries':
        world.neutron.on_request = drop
    world.neutron.requests.clear()
    with pytest.raises(client.RequestFailed):
        plugin.neutron(30).request(method, '/ports', json={})
    assert len(world.neutron.requests) == tries


def test_rpc_response_timeout_counts_in_a_process_with_no_rpc_client(tmp_path):
    path = tmp_path / 'ironic.conf'
    path.write_text('[DEFAULT]\nrpc_response_timeout = 300\n')
    script = f"""
import ironic.command
from oslo_config import cfg
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import attach
cfg.CONF([], default_config_files=[{str(path)!r}])
print(attach._time_to_answer())
"""
    command = [sys.executable, '-c', script]
    assert subprocess.check_output(command, text=True).strip() == '285.0'

"""The sign that a boot script was read, through real nginx and Apache."""

import contextlib

import pytest

from ironic_neutron_sync import script_sign
from ironic_neutron_sync.lab.services import site
from tests.functional import wiring
from tests.lab import web_servers

pytestmark = pytest.mark.full
each_server = pytest.mark.parametrize('kind', web_servers.KINDS)

REASONS = {
    'noatime': 'it is mounted with noatime',
    'unreachable': 'http_url cannot be reached (ConnectionError)',
    'another folder': 'does not serve [deploy]http_root (HTTP 404',
}


@pytest.fixture
def where(tmp_path):
    with contextlib.ExitStack() as stack:
        yield site.Site(tmp_path, stack)


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(ironic={'neutron_sync': {'boot_timeout': 1}})


def request(url, method='GET'):
    with site.http_session() as session:
        answer = session.request(method, url, timeout=10)
    answer.raise_for_status()
    return answer.text


def broken(where, kind, fault):
    """An ``http_root`` and an ``http_url`` that give no sign."""
    server = web_servers.start(where, kind, noatime=fault == 'noatime')
    root = where.directory('other') if fault == 'another folder' else None
    # The site reserves this port, and nothing listens on it.
    url = where.url('closed') if fault == 'unreachable' else None
    return root or server.root, url or server.url


def restart_with(lab, root, url):
    lab.ironic_conf.update(
        {'deploy': {'http_root': root, 'http_url': url}},
        # Ironic makes hard links from there.
        {'pxe': {'tftp_master_path': root / 'cache'}},
    )
    lab.ironic.kill()
    lab.ironic.start()


@each_server
def test_the_probe_passes_and_leaves_no_file(where, kind):
    server = web_servers.start(where, kind)
    assert script_sign.probe(str(server.root), server.url, 'True') == ''
    assert list(server.root.iterdir()) == []


@each_server
def test_each_fetch_by_the_link_is_seen_and_a_head_request_is_not(where, kind):
    server = web_servers.start(where, kind)
    script = server.root / 'config'
    script.write_text('#!ipxe\n')
    (server.root / 'by-mac').symlink_to(script.name)
    # From the second on, nginx has the file open already.
    for _ in range(3):
        script_sign.arm(script)
        request(f'{server.url}/by-mac', 'HEAD')
        assert script_sign.read_at(script) is None
        assert request(f'{server.url}/by-mac') == '#!ipxe\n'
        assert script_sign.read_at(script)


@each_server
@pytest.mark.parametrize('fault', REASONS)
def test_the_probe_says_why_there_is_no_sign(where, kind, fault):
    root, url = broken(where, kind, fault)
    assert REASONS[fault] in script_sign.probe(str(root), url, 'True')


@pytest.mark.parametrize(
    'fault',
    [
        'noatime',
        pytest.param('unreachable', marks=pytest.mark.long),
        pytest.param('another folder', marks=pytest.mark.long),
    ],
)
def test_without_the_sign_no_node_waits_or_is_rebooted_for_it(lab, fault):
    """No machine fetches here: they look only in the lab's own folder."""
    restart_with(lab, *broken(lab.site, 'nginx', fault))
    lab.wait_until(lambda: REASONS[fault] in lab.ironic.output(), 'the probe')
    instance = wiring.deployable(lab)
    inspected, cleaned = wiring.manageable(lab), wiring.manageable(lab)

    instance.start_deploy()
    wiring.inspect(inspected)
    instance.wait_for('active')
    inspected.wait_until(lambda: lab.power_ons(inspected), 'its power-on')
    inspected.wait_for('inspect wait')
    # A silent agent needs no probe. Its node's repeat shows that the
    # conductor has looked at the boots since the others' time ran out.
    wiring.clean(cleaned)
    cleaned.wait_until(lambda: len(lab.power_ons(cleaned)) == 2, 'its repeat')

    for node in instance, inspected:
        assert len(lab.power_ons(node)) == 1
        assert lab.machine(node).powered
        assert not lab.journal.records('script', node=node, fetched=True)
        assert wiring.notes(node, 'boot script') == []
    assert wiring.notes(cleaned, 'not known whether it fetched')


@pytest.mark.long
@each_server
def test_with_the_sign_the_same_nodes_wait_and_are_rebooted(lab, kind):
    server = web_servers.start(lab.site, kind)
    restart_with(lab, server.root, server.url)
    lab.wait_until(
        lambda: server.access_log.read_text().count('-probe-') > 1, 'the probe'
    )
    instance, inspected = wiring.deployable(lab), wiring.manageable(lab)

    instance.start_deploy()
    wiring.inspect(inspected)
    for node in instance, inspected:
        node.wait_until(lambda n=node: len(lab.power_ons(n)) == 2, 'a repeat')
        assert wiring.notes(node, 'has never fetched its boot script')
    instance.wait_for('wait call-back', step='wait_for_boot')

    mac = instance.nics[0].mac.replace(':', '-')
    assert request(f'{server.url}/pxelinux.cfg/{mac}').startswith('#!ipxe')
    instance.wait_for('active')

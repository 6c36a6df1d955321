"""The demo's verdict and timeline, from journals made up for the purpose."""

import dataclasses
import io
import sys

import pytest
from rich import console

from ironic_neutron_sync.cli import main
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.demo import page
from ironic_neutron_sync.lab.demo import script
from ironic_neutron_sync.lab.demo import story
from ironic_neutron_sync.lab.demo import timeline

REQUESTED = 1000.0


def record(at, kind, port=None, **data):
    return journal.LabRecord(REQUESTED + at, kind, 'node', port, data)


def change(at, port, kind='port', **data):
    usual = {
        'change': 'update',
        'status': 'DOWN',
        'vif_type': 'other',
        'host': 'node',
        'network': 'provisioning',
        'links': ['leaf-1 Ethernet1/1'],
        'admin_state_up': True,
    }
    return record(at, kind, port, **usual | data)


def wired(port, bind, active, event):
    return [
        change(bind, port),
        change(bind, port, 'bind'),
        change(active, port, status='ACTIVE'),
        record(event, 'event', port, status='ACTIVE'),
    ]


def power_on(at):
    return record(at, 'power', state='on', device='pxe')


def deploy(*records, state='active', last_error=None):
    ordered = sorted(records, key=lambda each: each.time)
    return story.read(ordered, REQUESTED, state, last_error)


def two_ports(on):
    return deploy(*wired('a', 1, 3, 3), *wired('b', 1.5, 4, 9), power_on(on))


def refused(*more, state='deploy failed', last_error='Port c failed to bind'):
    failure = change(0.6, 'c', vif_type='binding_failed')
    bind = change(0.5, 'c', 'bind')
    return deploy(bind, failure, *more, state=state, last_error=last_error)


def flaky(on=5, flake='raise', **ended):
    dropped = record(1.5, 'attempt', 'd', flake=flake)
    return deploy(*wired('d', 1, 4, 4), dropped, power_on(on), **ended)


def explained(cause):
    lines = ['Port 1', '  NIC leaf-1 Ethernet1/1', '  Verdict  failed']
    lines += ['  Cause    A port on', f'    {cause}']
    return story.Explanation('node-3', 'leaf-1 Ethernet1/1', lines)


def unlucky(*more, **ended):
    lost = record(4.2, 'script', fetched=False)
    return deploy(*wired('e', 1, 4, 4), power_on(4.1), lost, *more, **ended)


def repeated(on=15, fetched=True, **ended):
    script = record(on + 0.1, 'script', fetched=fetched)
    return unlucky(*wired('e', 10, 13, 13), power_on(on), script, **ended)


GOOD = story.Story(
    2.5,
    two_ports(on=42),
    two_ports(on=4.1),
    flaky(),
    refused(),
    explained('leaf-1 Ethernet1/1'),
    unlucky(),
    repeated(),
)


def but(**deploys):
    return dataclasses.replace(GOOD, **deploys)


def printed(told, encoding='utf-8'):
    pipe = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    page.show(told, console.Console(file=pipe, force_terminal=False))
    pipe.seek(0)
    return pipe.read()


def test_times_are_the_journals_since_the_request():
    first, second = GOOD.ours.bindings
    assert first == story.PortTimes('a', 'provisioning', 1, active=3, event=3)
    assert second == story.PortTimes('b', 'provisioning', 1.5, 4, event=9)
    (boot,) = GOOD.ours.boots
    assert (boot.at, boot.lag) == pytest.approx((4.1, 0.1))


def test_a_port_that_is_tried_again_is_drawn_to_its_last_refusal():
    again = change(7, 'c', 'bind'), change(7.5, 'c', vif_type='binding_failed')
    (port,) = refused(*again).bindings
    assert (port.bind, port.failed) == (0.5, 7.5)


def test_a_bind_with_no_switch_port_is_not_drawn():
    assert not deploy(change(1, 'a', 'bind', links=[])).bindings


@pytest.mark.parametrize(
    ('told', 'breach'),
    [
        # As with the gate off: before any port, or before the last one.
        (but(ours=two_ports(on=2)), 'at 2.00 s, before its ports'),
        (but(ours=two_ports(on=3.5)), 'at 3.50 s, before its ports'),
        (but(ours=deploy(power_on(1))), 'at 1.00 s, before its ports'),
        (but(ours=deploy()), 'did not boot'),
        (but(ours=refused()), 'did not boot and deploy (deploy failed)'),
        (but(mended=flaky(on=3)), 'at 3.00 s, before its ports'),
        (but(mended=flaky(state='deploy failed')), 'was not mended'),
        (but(mended=flaky(flake=None)), 'never failed'),
        (but(recovered=unlucky()), 'was not recovered (active)'),
        (but(recovered=repeated(fetched=False)), 'was not recovered'),
        (but(recovered=repeated(state='deploy failed')), 'was not recovered'),
        (but(recovered=flaky()), 'was not recovered'),
        (but(recovered=repeated(on=11)), 'at 11.00 s, before its ports'),
        (but(explained=explained('leaf-2')), 'does not blame the switch'),
        (but(broken=refused(power_on(1))), 'failed to bind was powered on'),
        (but(broken=refused(state='active')), 'did not fail'),
        (but(broken=refused(last_error='Oops')), 'does not name the port'),
    ],
)
def test_a_breach_is_named(told, breach):
    (found,) = told.breaches()
    assert breach in found
    assert 'FAILED' in printed(told)
    assert 'no node was powered on' not in printed(told)


@pytest.mark.parametrize(
    ('told', 'code', 'words'),
    [
        (GOOD, 0, '42.0 s with stock, 4.1 s with neutron-sync (10.2x sooner)'),
        (but(ours=two_ports(on=2)), 1, 'BEFORE ACTIVE'),
    ],
)
def test_the_exit_code_is_the_verdict(told, code, words, monkeypatch, capsys):
    monkeypatch.setattr(script, 'play', lambda show, explain: told)
    assert main.main(['demo']) == code
    assert words in capsys.readouterr().out


def test_marks_stand_at_their_times():
    # At this span a column is a second.
    lines = [line.plain for line in timeline.draw(two_ports(on=12), 41)]
    assert [line[:30].rstrip() for line in lines] == [
        '                0s        10s',
        'provisioning 1   ├─●',
        'provisioning 2    ├─●    ◆',
        'on at 12.00 s       ········▲',
    ]
    assert lines[2].split()[-3:] == ['1.50', '4.00', '9.00']
    assert lines[3].endswith('8.00 s after ACTIVE')


@pytest.mark.parametrize('slowest', [5, 42, 299])
@pytest.mark.parametrize('encoding', ['utf-8', 'ascii'])
def test_the_page_is_plain_and_fits_80_columns(slowest, encoding):
    text = printed(but(stock=two_ports(on=slowest)), encoding)
    assert max(map(len, text.splitlines())) < 80
    assert '\x1b' not in text
    assert 'never powered on' in text


def test_errors_and_notes_stay_text():
    words = 'c [bold]x[/] \x1b[2J'
    mended = dataclasses.replace(flaky(last_error=words), notes=[words])
    told = but(mended=mended, explained=explained(words))
    assert printed(told).count('c [bold]x[/] ?[2J') == 3


def test_a_mended_port_shows_its_failure_and_its_readiness():
    _, line, _ = (line.plain for line in timeline.draw(flaky(), 20.5))
    assert line.split()[2:] == ['├✗────●', '1.00', '4.00', '4.00']


def test_a_repeated_boot_shows_the_loss_and_the_second_bind():
    _, *lines = (line.plain for line in timeline.draw(repeated(), 41))
    assert [' '.join(line.split()) for line in lines] == [
        'provisioning 1 ├──● 1.00 4.00 4.00',
        'on at 4.10 s ▲ boot lost',
        'provisioning 1 ├──● 10.00 13.00 13.00',
        'on at 15.00 s ··▲ 2.00 s after ACTIVE',
    ]
    assert printed(GOOD).count('never booted') == 1


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, 'neutron', None)
    assert main.main(['demo']) == 2
    error = capsys.readouterr().err
    assert 'cannot find neutron.' in error
    assert "pip install '.[lab]'" in error
    assert 'Traceback' not in error

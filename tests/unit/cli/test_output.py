"""The rules of output that every command shares."""

import csv
import io
import itertools
import json
import re
import sys
import types

import pytest
import yaml

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.commands import status
from tests.unit.cli import test_status_and_wait

PARSERS = {
    'json': json.loads,
    'yaml': yaml.safe_load,
    'csv': lambda text: text and list(csv.DictReader(io.StringIO(text))),
}
FAILING = [
    ['adopt'],
    ['audit'],
    ['check', '--config-file'],
    ['explain', 'node-1'],
    ['report', '--since', 'yore'],
    ['status'],
    ['status', '-c', 'No such column'],
    ['wait', '--timeout', 'soon'],
]


def printing(monkeypatch, *cells, then=None):
    """Have a command yield a row for each cell."""

    def rows(self, args):
        for cell in cells:
            yield [cell] * len(self.columns)
        if then:
            raise then

    monkeypatch.setattr(status.Status, 'rows', rows)


def nodes(cli, form):
    result = cli('status', form=('-f', form))
    return [row['Node'] for row in PARSERS[form](result.out)]


@pytest.mark.parametrize(
    ('args', 'form'),
    [*zip(FAILING, itertools.cycle(PARSERS)), (['status'], 'json')],
)
def test_a_failure_leaves_a_valid_empty_table(cli, args, form):
    result = cli(args[0], '-f', form, *args[1:], form=())
    assert (result.code, PARSERS[form](result.out)) == (2, [])
    assert result.err


@pytest.mark.parametrize('form', ['table', 'value', 'unknown'])
def test_a_failure_prints_nothing_for_people(cli, form):
    result = cli('status', form=('-f', form))
    assert (result.code, result.out) == (2, '')
    assert result.err.count('usage:') <= 1


@pytest.mark.parametrize(
    ('error', 'code'),
    [
        (failures.CommandError('Gone.', failures.Exit.SERVICE), 3),
        (KeyboardInterrupt(), 130),
        (KeyError('a bug'), 1),
    ],
)
def test_what_was_done_before_a_failure_is_printed(
    cli, monkeypatch, error, code
):
    printing(monkeypatch, 'done', then=error)
    result = cli('status')
    assert (result.code, result.rows[0]['Node']) == (code, 'done')


def test_no_cell_is_a_formula_in_csv_and_only_there(cli, monkeypatch):
    formulas = ['=1+1', '+1', '-1+2', '@SUM(A1)', ' =1']
    printing(monkeypatch, *formulas, 'a=b', '-', -3, '\t=1')
    quoted = [f"'{text}" for text in formulas]
    assert nodes(cli, 'csv') == [*quoted, 'a=b', '-', '-3', '?=1']
    assert nodes(cli, 'json')[:5] == formulas


@pytest.mark.parametrize('form', [*PARSERS, 'table', 'value'])
def test_no_cell_drives_the_terminal_or_makes_a_row(cli, monkeypatch, form):
    printing(monkeypatch, '\x1b[2J\nnœud\u202e')
    out = cli('status', '-c', 'Node', form=('-f', form)).out
    if form in PARSERS:
        out = PARSERS[form](out)[0]['Node']
    assert '?[2J?nœud?' in out


@pytest.mark.parametrize('fit', [(), ('--max-width=80',)], ids=['pipe', 'fit'])
def test_a_table_leaves_an_unknown_value_blank(cli, monkeypatch, fit):
    printing(monkeypatch, 2, None, 0)
    out = cli('status', '-c', 'Node', '--sort-column', 'Node', form=fit).out
    assert re.findall(r'\w+', out) == ['Node', '0', '2']
    assert nodes(cli, 'json') == [2, None, 0]


def test_no_error_drives_the_terminal(cli, monkeypatch):
    printing(monkeypatch, then=failures.CommandError('\x1b[2J\r'))
    assert cli('status').err == '?[2J?\n'


def test_a_narrow_locale_does_not_cut_the_table_short(cli, monkeypatch):
    printing(monkeypatch, 'nœud')
    pipe = io.TextIOWrapper(io.BytesIO(), encoding='ascii')
    monkeypatch.setattr(sys, 'stdout', pipe)
    assert cli('status', form=('-f', 'value', '-c', 'Node')).code == 0
    pipe.seek(0)
    assert pipe.read() == 'n\\u0153ud\n'


def test_watching_in_yaml_gives_a_document_for_each_change(
    cli, cloud, monkeypatch
):
    node = test_status_and_wait.parked(cloud, status='DOWN')

    def sleep(seconds):
        if node['provision_state'] == 'active':
            raise KeyboardInterrupt
        node['provision_state'] = 'active'

    monkeypatch.setattr(status, 'time', types.SimpleNamespace(sleep=sleep))
    result = cli('status', '--watch', form=('-f', 'yaml'))
    assert list(map(len, yaml.safe_load_all(result.out))) == [1, 0]


def test_a_pipe_gets_progress_only_on_long_work(monkeypatch, caplog):
    clock = types.SimpleNamespace(monotonic=iter([0, 1, 31, 32, 62]).__next__)
    monkeypatch.setattr(progress, 'time', clock)
    caplog.set_level('INFO')
    with progress.shown('first') as say:
        for message in 'abcd':
            say(message)
    assert caplog.messages == ['b', 'd']


@pytest.mark.parametrize('width', [60, 80, 132, 200])
def test_a_terminal_gets_what_fits_and_whole_ids(
    cli, cloud, monkeypatch, width
):
    node = test_status_and_wait.parked(cloud, status='DOWN')
    monkeypatch.setenv('COLUMNS', str(width))
    monkeypatch.setattr(sys.stdout, 'isatty', lambda: True)
    out = cli('status', form=()).out
    assert max(map(len, out.splitlines())) <= width
    assert node['name'] in out
    assert cloud.ports[0]['id'] in out
    assert out.startswith('Node  ') == (width >= 132)

"""Rules of the source that no linter checks."""

import ast
import collections
import pathlib
import re

import ironic_neutron_sync

ROOT = pathlib.Path(ironic_neutron_sync.__file__).parent
SOURCES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in ROOT.rglob('*.py')
}


def having(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_no_import_has_an_alias():
    assert having(r'(?m)^\s*(from \S+ )?import \S+ as ') == set()


def test_no_two_classes_share_a_name():
    names = collections.Counter(
        node.name
        for text in SOURCES.values()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_runner_writes_the_hold():
    writes = r'(set|del)_driver_internal_info\(\s*stored\.KEY'
    assert having(writes) == {'plugin/holds/runner.py'}


def test_only_the_machine_changes_a_stage():
    # A new Hold starts as "binding".
    assert having(r'\bstage=') == {
        'model/machine.py',
        'plugin/holds/triggers.py',
    }
    assert SOURCES['plugin/holds/triggers.py'].count('stage=') == 1


def test_nothing_is_decided_by_the_stack():
    looks = r'_getframe|walk_stack|currentframe|inspect\.stack|sys\.exc_info'
    assert having(looks) == set()

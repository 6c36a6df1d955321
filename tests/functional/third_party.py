"""Somebody else's package, with one of the manual's examples in it."""

import contextlib
import pathlib
import shutil

import pytest

HERE = pathlib.Path(__file__).parent
EXAMPLES = HERE.parents[1] / 'doc/source/examples'


@contextlib.contextmanager
def installed(directories, name, example, entry_points):
    """The services that start in this block have the module ``name``."""
    package = directories.mktemp(name)
    shutil.copy(HERE / f'{name}.py', package)
    shutil.copy(EXAMPLES / f'{example}.py', package)
    info = package / f'{name}-1.dist-info'
    info.mkdir()
    (info / 'METADATA').write_text(f'Name: {name}\nVersion: 1\n')
    (info / 'entry_points.txt').write_text(entry_points)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('PYTHONPATH', str(package))
        yield

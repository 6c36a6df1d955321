from collections.abc import Callable, Iterator
import contextlib
from typing import Any

import pytest

from tests import lab as labs


def _settings(**fields: Any) -> labs.Settings:
    """Unpaced, unless a test says otherwise: a paced deploy takes minutes."""
    fields.setdefault('thrifty', True)
    fields['ironic'] = labs.merged(labs.UNPACED, fields.get('ironic', {}))
    return labs.Settings(**fields)


@pytest.fixture(scope='session')
def session_lab(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[labs.Lab]:
    settings = _settings(directory=tmp_path_factory.mktemp('lab'))
    with labs.Lab(settings) as running:
        yield running


@pytest.fixture
def lab(session_lab: labs.Lab) -> Iterator[labs.Lab]:
    """The default lab. No fault or switch order outlasts the test."""
    yield session_lab
    session_lab.faults.clear()
    session_lab.switch.reset()


def _factory(
    directories: pytest.TempPathFactory,
) -> Iterator[Callable[..., labs.Lab]]:
    with contextlib.ExitStack() as stack:

        def start(**fields: Any) -> labs.Lab:
            fields.setdefault('directory', directories.mktemp('lab'))
            return stack.enter_context(labs.Lab(_settings(**fields)))

        yield start


@pytest.fixture
def make_lab(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[..., labs.Lab]]:
    """Start labs, given the fields of Settings, that end with the test."""
    yield from _factory(tmp_path_factory)


@pytest.fixture(scope='module')
def make_module_lab(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[..., labs.Lab]]:
    """The same, for a fixture that a module's tests share."""
    yield from _factory(tmp_path_factory)


@pytest.fixture(scope='session')
def new_lab(
    tmp_path_factory: pytest.TempPathFactory,
) -> Callable[..., labs.Lab]:
    """A lab to enter, for a fixture that runs one for each parameter."""

    def build(**fields: Any) -> labs.Lab:
        directory = tmp_path_factory.mktemp('lab')
        return labs.Lab(_settings(directory=directory, **fields))

    return build

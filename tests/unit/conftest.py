import pytest

from tests.unit import http_neutron
from tests.unit import rig as rigs


@pytest.fixture
def rig():
    return rigs.Rig()


@pytest.fixture
def server():
    with http_neutron.serve() as running:
        yield running

# "check" imports this, which fails if a module that was collected earlier
# has let oslo.service choose its own backend.
import ironic.command  # noqa: F401
import pytest

from tests.unit import http_neutron
from tests.unit import simulation


@pytest.fixture
def sim():
    return simulation.Simulation()


@pytest.fixture
def server():
    with http_neutron.serve() as running:
        yield running

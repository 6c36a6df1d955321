import pytest

from tests import lab as labs
from tests.lab.netboot import needs


def pytest_addoption(parser):
    parser.addoption(
        '--trials',
        type=int,
        choices=range(1, 11),
        default=5,
        help='guests for each network interface, side by side',
    )


@pytest.fixture
def count(request):
    return request.config.getoption('trials')


def pytest_sessionstart():
    try:
        needs.check()
    except labs.LabError as error:
        raise pytest.UsageError(str(error)) from None

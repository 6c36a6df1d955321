import pytest

from tests import lab as labs
from tests.lab.netboot import needs


def pytest_addoption(parser):
    parser.addoption(
        '--trials',
        type=int,
        choices=range(1, 11),
        default=5,
        help='guests for each network interface, behind the DHCP agent',
    )


def pytest_sessionstart():
    try:
        needs.check()
    except labs.LabError as error:
        raise pytest.UsageError(str(error)) from None

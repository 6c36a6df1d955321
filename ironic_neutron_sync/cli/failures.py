"""Exit codes, and the errors that end a command without a traceback."""

from collections.abc import Iterator
import contextlib
import enum

from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import failure


class Exit(enum.IntEnum):
    OK = 0
    #: The command ran, and its answer is no.
    NO = 1
    #: An argument or a file is wrong.
    USAGE = 2
    #: A service could not be reached, or refused the credentials.
    SERVICE = 3
    TIMEOUT = 4


class CommandError(Exception):
    """An ordinary mistake or outage, worded for the operator."""

    def __init__(self, message: str, code: Exit = Exit.USAGE) -> None:
        super().__init__(message)
        self.code = code


@contextlib.contextmanager
def decoding(service: str) -> Iterator[None]:
    """For code that takes an answer apart, deeper than ``shapes`` checks."""
    try:
        yield
    except client.RequestFailed as exc:
        raise of_service(service, exc) from None
    except (AttributeError, LookupError, TypeError, ValueError) as exc:
        error = failure.unusable(f'has a value of the wrong form ({exc!r})')
        raise of_service(service, error) from None


def of_service(service: str, error: client.RequestFailed) -> CommandError:
    if error.refused:
        text = (
            f'The credentials for {service} were refused ({error}). Check '
            'their user, password, scope and roles.'
        )
    elif 'multiple targets' in str(error):
        text = (
            f'The credentials for {service} have more than one scope, such as '
            'a project and the system. Look for an OS_* variable that is left '
            'over: it adds to a cloud from clouds.yaml.'
        )
    else:
        text = (
            f'{service} could not be read ({error}). Check that it is '
            'running, and its address in the catalog or endpoint override.'
        )
    return CommandError(text, Exit.SERVICE)

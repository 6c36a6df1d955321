"""Exit codes, and the errors that end a command without a traceback."""

import enum

from ironic_neutron_sync.neutron import client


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

"""Exit codes, and the errors that end a command without a traceback."""

import enum
import re

from oslo_utils import strutils

from ironic_neutron_sync import client
from ironic_neutron_sync import explain


class Exit(enum.IntEnum):
    OK = 0
    #: The command ran, and its answer is no.
    NO = 1
    #: An argument or a file is wrong.
    USAGE = 2
    #: A service could not be reached, or refused the credentials.
    SERVICE = 3
    TIMEOUT = 4


class Failure(Exception):
    """An ordinary mistake or outage, worded for the operator."""

    def __init__(self, message: str, code: Exit = Exit.USAGE) -> None:
        super().__init__(message)
        self.code = code


def of_service(service: str, error: client.RequestFailed) -> Failure:
    if error.refused:
        text = (
            f'The credentials for {service} were refused ({error}). Check '
            'their user, password, scope and roles.'
        )
    else:
        text = (
            f'{service} could not be read ({error}). Check that it is '
            'running, and its address in the catalog or endpoint override.'
        )
    return Failure(redact(text), Exit.SERVICE)


def redact(text: str) -> str:
    """Take out the credentials that the libraries put into their errors."""
    text = re.sub(r'//\S*@', '//', text)
    text = re.sub(r'(?<=header value).*', '', text)
    return str(strutils.mask_password(text))


def quote(error: object) -> str:
    """A library's error, fit to be shown."""
    return explain.plain(redact(' '.join(str(error).split())), 300)

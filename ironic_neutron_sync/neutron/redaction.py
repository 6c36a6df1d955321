"""Take out the credentials that the libraries put into their errors."""

import logging
import re

from oslo_utils import strutils

from ironic_neutron_sync.model import explain

#: Characters of a quoted error.
LONGEST = 300

# A password may hold "@" and spaces, so it runs to the last "@": of the line
# if what follows the colon cannot be a port, or else of the word.
_LOGIN = re.compile(r'//((?:[^\s/:\[]*:(?!\d+(?:[/\s:,]|$)).*|\S*)@)')
_HEADER = re.compile(r'(?<=header value).*')


def redact(text: str) -> str:
    login = _LOGIN.search(text)
    if login and re.search(r'[/?#\\]', login[1]):
        # A URL parser ends the host there, and the rest of the error may
        # quote pieces of the password as a host and a path.
        address = re.split(r'\s', text[login.end() :])[0]
        text = f'{text[: login.end()]}{address}'
    text = _HEADER.sub('', _LOGIN.sub('//', text))
    return str(strutils.mask_password(text))


def quote(error: object) -> str:
    """A library's error on one line, fit to be shown."""
    return explain.plain(redact(' '.join(str(error).split())), LONGEST)


def of_log_record(record: logging.LogRecord) -> bool:
    """A filter for a logger that a library writes to."""
    record.msg, record.args = redact(record.getMessage()), ()
    return True

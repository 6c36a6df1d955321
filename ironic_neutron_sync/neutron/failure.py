"""Say why a request failed, and whether waiting can cure it."""

import datetime
import json
import re

import keystoneauth1.exceptions
import openstack.exceptions
import requests

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.neutron import redaction

#: What openstacksdk, keystoneauth and requests raise.
LIBRARY_ERRORS = (
    keystoneauth1.exceptions.ClientException,
    openstack.exceptions.SDKException,
    requests.RequestException,
)

_BUSY = (429, 502, 503, 504)
# keystoneauth keeps only the text of what went wrong underneath.
_TLS_CUT_OFF = re.compile('EOF|ZeroReturn|timed out')
_NO_DISCOVERY = 'Unable to find a version discovery document'


class RequestFailed(Exception):
    """A service gave no usable answer. The message holds no credential."""

    #: Set if the request was held back, and must not be sent before then.
    not_before: datetime.datetime | None = None

    def __init__(
        self,
        reason: str,
        status: int | None = None,
        *,
        transient: bool | None = None,
        timed_out: bool = False,
    ) -> None:
        super().__init__(reason)
        self.status = status
        #: The same request may well succeed later, with nothing corrected.
        self.transient = (
            status in (None, *_BUSY) if transient is None else transient
        )
        #: We, or a proxy, gave up waiting for the answer.
        self.timed_out = timed_out or status == 504

    @property
    def in_doubt(self) -> bool:
        """Neutron itself has not answered, and may yet do what was asked."""
        return self.status in (None, 502, 504)

    @property
    def refused(self) -> bool:
        return self.status in (401, 403)


def failure_of(exc: BaseException) -> RequestFailed | None:
    """What an error of the HTTP libraries means; None for any other."""
    if isinstance(exc, RequestFailed):
        return exc
    if not isinstance(exc, LIBRARY_ERRORS):
        return None
    cause = exc.__context__
    # Keystone's discovery quotes the error that it met.
    if (
        isinstance(exc, keystoneauth1.exceptions.DiscoveryFailure)
        and isinstance(cause, keystoneauth1.exceptions.ClientException)
        and str(cause) in str(exc)
    ):
        return failure_of(cause)
    if isinstance(exc, openstack.exceptions.HttpException) and (
        exc.response is not None
    ):
        return refusal(exc.response)  # The SDK's text has the service's URL.
    reason = redaction.quote(exc)
    if status := _status(exc):
        return RequestFailed(reason, status)
    transient = _unanswered(exc)
    return RequestFailed(
        reason,
        transient=transient,
        timed_out=transient and 'timed out' in str(exc),
    )


def refusal(response: requests.Response) -> RequestFailed:
    """An answer with an error status, in Neutron's or Ironic's words."""
    status = response.status_code
    reason = f'HTTP {status}'
    if status != 401 and (message := _message(response)):
        text = explain.plain(redaction.redact(message), redaction.LONGEST)
        reason = f'{reason}: {text}'
    return RequestFailed(reason, status)


def unusable(reason: str) -> RequestFailed:
    """An answer that claims success, but is not what was asked for."""
    return RequestFailed(f'the answer {reason}', transient=False)


def _message(response: requests.Response) -> str | None:
    try:
        body = response.json()
        if 'NeutronError' in body:
            return str(body['NeutronError']['message'])
        fault = json.loads(body['error_message'])['faultstring']
        return ' '.join(str(fault).split())
    except (KeyError, TypeError, ValueError):
        return None


def _status(exc: Exception) -> int | None:
    if isinstance(exc, keystoneauth1.exceptions.HttpError):
        return exc.http_status
    if isinstance(exc, requests.HTTPError) and exc.response is not None:
        return exc.response.status_code
    return getattr(exc, 'status_code', None)


def _unanswered(exc: BaseException | None) -> bool:
    match exc:
        case (
            keystoneauth1.exceptions.SSLError()
            | requests.exceptions.SSLError()
        ):
            return bool(_TLS_CUT_OFF.search(str(exc)))
        case keystoneauth1.exceptions.UnknownConnectionError():
            return _unanswered(exc.__context__)
        case keystoneauth1.exceptions.DiscoveryFailure():
            # The cause is swallowed, and an outage is the likely one.
            return _NO_DISCOVERY in str(exc)
    return isinstance(
        exc,
        keystoneauth1.exceptions.ConnectionError
        | openstack.exceptions.ServiceDiscoveryException
        | requests.ConnectionError
        | requests.Timeout
        | requests.exceptions.ChunkedEncodingError,
    )

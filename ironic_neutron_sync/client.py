"""Send Neutron single requests that cannot hang."""

from collections.abc import Mapping
import http
import re
from typing import Any

from keystoneauth1 import adapter
from keystoneauth1 import exceptions as ks_exceptions
from keystoneauth1 import session as ks_session
from openstack import connection as sdk_connection
from openstack import exceptions as sdk_exceptions
from openstack.config import cloud_region
from oslo_utils import strutils
import requests

from ironic_neutron_sync import explain

APP_NAME = 'ironic-neutron-sync'


class RequestFailed(Exception):
    """Neutron gave no usable answer. The message holds no credential."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status

    @property
    def in_doubt(self) -> bool:
        """Neutron itself has not answered, and may yet do what was asked."""
        return self.status in (None, 502, 504)

    @property
    def refused(self) -> bool:
        return self.status in (401, 403)


class Client:
    """Neutron's API as JSON, with a connection's credentials.

    It has a session of its own so that the timeout also covers fetching a
    token and version discovery, which a timeout per request does not. JSON
    costs a thirtieth of the CPU that the SDK's resource objects do.
    """

    def __init__(
        self, connection: sdk_connection.Connection, timeout: float
    ) -> None:
        self._connection = connection
        self._timeout = timeout
        self._proxy: adapter.Adapter | None = None

    def request(
        self, method: str, path: str, **kwargs: Any
    ) -> Mapping[str, Any]:
        """Return the body of a successful answer, or raise RequestFailed."""
        try:
            proxy = self._proxy or self._connect()
            response = proxy.request(path, method, log=False, **kwargs)
        except (
            ks_exceptions.ClientException,
            sdk_exceptions.SDKException,
            OSError,  # Also all of requests' own errors.
        ) as exc:
            raise self._failure(exc) from None
        if not response.ok:
            raise RequestFailed(_refusal(response), response.status_code)
        try:
            body = dict(response.json()) if response.content else {}
        except (TypeError, ValueError):
            raise RequestFailed('the answer is not a JSON object') from None
        # Kept only once it has worked: the SDK remembers a failed discovery.
        self._proxy = proxy
        return body

    def _connect(self) -> adapter.Adapter:
        theirs = self._connection.session
        session = ks_session.Session(
            auth=theirs.auth,
            session=theirs.session,
            verify=theirs.verify,
            cert=theirs.cert,
            timeout=self._timeout,
            app_name=APP_NAME,
        )
        region = cloud_region.CloudRegion(
            config=self._connection.config.config, session=session
        )
        network: adapter.Adapter = sdk_connection.Connection(
            config=region
        ).network
        return network

    def _failure(self, exc: Exception) -> RequestFailed:
        if isinstance(exc, ks_exceptions.ConnectTimeout):
            return RequestFailed(f'no answer within {self._timeout:g} s')
        text = re.sub(r'//[^/@\s]*@', '//', strutils.mask_password(str(exc)))
        return RequestFailed(
            explain.plain(text, 200), getattr(exc, 'http_status', None)
        )


def _refusal(response: requests.Response) -> str:
    reason = f'HTTP {response.status_code}'
    if response.status_code == http.HTTPStatus.UNAUTHORIZED:
        return reason
    try:
        message = response.json()['NeutronError']['message']
    except (KeyError, TypeError, ValueError):
        return reason
    return f'{reason}: {explain.plain(message, 200)}'

"""Send Neutron, or Ironic, requests that cannot hang."""

from collections.abc import Iterator, Mapping
from typing import Any

from keystoneauth1 import adapter
import keystoneauth1.exceptions
from openstack.config import cloud_region
import openstack.connection

from ironic_neutron_sync.neutron import failure
from ironic_neutron_sync.neutron import paging
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.neutron import session
from ironic_neutron_sync.neutron import transport

APP_NAME = 'ironic-neutron-sync'

RequestFailed = failure.RequestFailed
failure_of = failure.failure_of

#: Arguments that turn off the retries which the connection is configured with.
ONCE: Mapping[str, Any] = {'connect_retries': 0, 'status_code_retries': 0}


class Client:
    """A service's API as JSON, with a connection's credentials and retries.

    It has a session of its own so that the timeout also covers fetching a
    token and version discovery, which a timeout per request does not. JSON
    costs a thirtieth of the CPU that the SDK's resource objects do. Any
    number of threads may share a client, and none waits for another.

    :param service: the connection's attribute for the service.
    :param keep_alive: spare reads in quick succession a TLS handshake each.
    """

    def __init__(
        self,
        connection: openstack.connection.Connection,
        timeout: float,
        *,
        service: str = 'network',
        keep_alive: bool = False,
    ) -> None:
        self._connection = connection
        self._timeout = timeout
        self._service = service
        self._keep_alive = keep_alive
        self._proxy: adapter.Adapter | None = None

    def request(
        self, method: str, path: str, **kwargs: Any
    ) -> Mapping[str, Any]:
        """Return the body of a successful answer, or raise RequestFailed.

        A POST is never sent again: one that got no answer may have worked.
        """
        if method == 'POST':
            kwargs.update(ONCE)
        try:
            proxy = self._proxy or self._connect()
            # An SDK of 2024 puts one retry in place of the configured number.
            kwargs.setdefault('connect_retries', proxy.connect_retries)
            response = proxy.request(path, method, log=False, **kwargs)
        except (*failure.LIBRARY_ERRORS, OSError, RequestFailed) as exc:
            raise self._failure(exc) from None
        if not response.ok:
            raise failure.refusal(response)
        try:
            body = dict(response.json()) if response.content else {}
        except (TypeError, ValueError):
            raise failure.unusable('is not a JSON object') from None
        # Kept only once it has worked: the SDK remembers a failed discovery.
        self._proxy = proxy
        return body

    def list(
        self, resource: str, params: Mapping[str, Any], **kwargs: Any
    ) -> list[dict[str, Any]]:
        """All that matches the filters, or RequestFailed.

        A filter with no value matches nothing. The fields asked for gain the
        id and those filtered by, which show whether a filter was ignored.
        """
        if not (wanted := paging.filters(params)):
            raise ValueError(f'a list of {resource} needs a filter')
        if 'fields' in params:
            fields = [*paging.several(params['fields']), 'id', *wanted]
            params = {**params, 'fields': tuple(dict.fromkeys(fields))}
        return [*self.iterate(resource, params, **kwargs)]

    def iterate(
        self, resource: str, params: Mapping[str, Any], **kwargs: Any
    ) -> Iterator[dict[str, Any]]:
        """The same a page at a time, with no need for a filter."""

        def get(query: paging.Query) -> Mapping[str, Any]:
            return self.request('GET', f'/{resource}', params=query, **kwargs)

        return paging.items(get, resource, params)

    def _connect(self) -> adapter.Adapter:
        theirs = self._connection.session
        bounded = session.Session(
            auth=theirs.auth,
            session=transport.like(theirs.session, self._keep_alive),
            verify=theirs.verify,
            cert=theirs.cert,
            timeout=self._timeout,
            app_name=APP_NAME,
        )
        bounded.renew_token()
        config = dict(self._connection.config.config)
        # Once a connection is used, the SDK adds the version to this address,
        # where Neutron has no document for a second discovery.
        if url := config.get('network_endpoint_override'):
            root = url.rstrip('/').removesuffix('/v2.0')
            config['network_endpoint_override'] = root
        region = cloud_region.CloudRegion(config=config, session=bounded)
        connection = openstack.connection.Connection(config=region)
        try:
            proxy: adapter.Adapter = getattr(connection, self._service)
        except keystoneauth1.exceptions.DiscoveryFailure as exc:
            raise bounded.failed or exc from None
        return proxy

    def _failure(self, exc: Exception) -> RequestFailed:
        """For all that goes wrong before the request itself is answered."""
        found = failure_of(exc)
        if found is None:  # Such as a missing CA file.
            return RequestFailed(redaction.quote(exc), transient=False)
        if found.timed_out and found.status is None:
            reason = f'no answer within {self._timeout:g} s'
            return RequestFailed(reason, timed_out=True)
        if found.status == 404:
            # A wrong address must not pass for a port that has been deleted.
            return RequestFailed(str(found), transient=False)
        return found

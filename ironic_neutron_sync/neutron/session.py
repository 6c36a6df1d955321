"""A keystoneauth session in which no request waits for another's token."""

import logging
from typing import Any

from keystoneauth1 import identity
import keystoneauth1.exceptions
import keystoneauth1.session
import requests

from ironic_neutron_sync.neutron import failure
from ironic_neutron_sync.neutron import redaction

LOG = logging.getLogger(__name__)
# keystoneauth logs the whole URL when it retries.
LOG.addFilter(redaction.of_log_record)


class Session(keystoneauth1.session.Session):
    #: The latest failure, for version discovery, which reports none.
    failed: failure.RequestFailed | None = None

    def request(self, *args: Any, **kwargs: Any) -> requests.Response:
        try:
            return super().request(*args, **{**kwargs, 'logger': LOG})
        except keystoneauth1.exceptions.ClientException as exc:
            self.failed = failure.failure_of(exc)
            raise

    def get_auth_headers(self, *args: Any, **kwargs: Any) -> Any:
        self.renew_token()
        return super().get_auth_headers(*args, **kwargs)

    def renew_token(self) -> None:
        """Fetch a token if one is due, before keystoneauth does.

        It would do so under a lock, so one request that hangs would stall
        all the others. Requests that find the token due at the same moment
        now fetch one each, as Ironic's own clients always do.
        """
        auth = self.auth
        if not isinstance(auth, identity.BaseIdentityPlugin):
            return
        token = auth.auth_ref
        if token is None or (
            auth.reauthenticate
            and token.will_expire_soon(auth.MIN_TOKEN_LIFE_SECONDS)
        ):
            auth.auth_ref = auth.get_auth_ref(self)

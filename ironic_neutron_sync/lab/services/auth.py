"""How the services and the lab's own client prove who they are."""

from typing import Any, Protocol

from keystoneauth1 import noauth
from keystoneauth1 import plugin
from keystoneauth1 import session
import openstack.connection

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import site

#: The User-Agent of the lab's own client, which no fault touches.
USER_AGENT = 'lab-client'


def new_session(
    auth: plugin.BaseAuthPlugin, user_agent: str
) -> session.Session:
    return session.Session(
        auth=auth,
        session=site.http_session(),
        timeout=120,
        user_agent=user_agent,
    )


def connection(
    over: session.Session, **options: Any
) -> openstack.connection.Connection:
    return openstack.connection.Connection(
        session=over,
        # Retry resets: Ironic's listen queue holds only 5 connections.
        baremetal_connect_retries=4,
        **options,
    )


class Auth(Protocol):
    def ironic_options(self) -> settings.Options: ...

    def neutron_options(self) -> settings.Options: ...

    def connect(self, user_agent: str) -> openstack.connection.Connection:
        """A new administrator's connection to both APIs."""

    def ironic_session(self) -> session.Session:
        """A session that Ironic takes for an administrator's."""


class NoAuth:
    def __init__(self, where: site.Site) -> None:
        self._ironic_url = where.url('ironic')
        self._neutron_url = where.url('neutron')
        self._policy = where.directory('neutron') / 'no-auth-policy.yaml'
        # Without Keystone no request has the service role, which Neutron's
        # default policy demands for a binding.
        self._policy.write_text('service_api: role:admin or role:service\n')

    def ironic_options(self) -> settings.Options:
        return {
            'DEFAULT': {'auth_strategy': 'noauth'},
            'neutron': _client_options(self._neutron_url),
            'service_catalog': _client_options(self._ironic_url),
        }

    def neutron_options(self) -> settings.Options:
        return {
            'DEFAULT': {'auth_strategy': 'noauth'},
            'ironic': _client_options(self._ironic_url),
            'oslo_policy': {'policy_file': self._policy},
        }

    def ironic_session(self) -> session.Session:
        return new_session(noauth.NoAuth(), USER_AGENT)

    def connect(self, user_agent: str) -> openstack.connection.Connection:
        return connection(
            new_session(noauth.NoAuth(), user_agent),
            baremetal_endpoint_override=self._ironic_url,
            network_endpoint_override=self._neutron_url,
        )


def _client_options(url: str) -> dict[str, object]:
    return {'auth_type': 'none', 'endpoint_override': url}

"""Real Keystone, and the users that a cloud has."""

from collections.abc import Sequence
import secrets
from typing import Any

from keystoneauth1 import session
from keystoneauth1.identity import v3
import openstack.connection

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import auth
from tests.lab import keystone_service

#: Each user's project and roles. With no project they are on the system.
USERS: dict[str, tuple[str | None, Sequence[str]]] = {
    'lab': ('service', ('admin', 'service')),
    'ironic': ('service', ('admin', 'service')),
    'notifier': (None, ('admin',)),
    'member': ('demo', ('member',)),
}


class _Operator(openstack.connection.Connection):
    """Neutron wants a project's administrator, and Ironic the system's."""

    def __init__(
        self, project: session.Session, system: openstack.connection.Connection
    ) -> None:
        super().__init__(session=project)
        self._system = system

    @property
    def baremetal(self) -> Any:  # type: ignore[override]
        return self._system.baremetal


class Keystone(labs.Component):
    """With it, Ironic and Neutron enforce their default policies."""

    def __init__(self, token_life: int) -> None:
        self._token_life = token_life

    def prepare(self, lab: labs.Lab) -> None:
        where = lab.site
        self.url = f'{where.url("keystone")}/v3'
        #: That of every user.
        self.password = secrets.token_hex(16)
        self._site = where
        self._projects: dict[str, str | None] = {'admin': None} | {
            user: project for user, (project, _) in USERS.items()
        }
        self._server = keystone_service.Server(
            where, self._token_life, lab.database.create('keystone')
        )
        self.service, self.conf = self._server.service, self._server.conf
        #: A system administrator's connection.
        self.admin = self.connect_as('admin', auth.USER_AGENT)
        lab.auth = self

    def start(self, lab: labs.Lab) -> None:
        lab.progress('Starting Keystone')
        self._server.start(self.url, self.password)
        identity = self._identity()
        for kind, name in (('baremetal', 'ironic'), ('network', 'neutron')):
            service = identity.create_service(name=name, type=kind)
            identity.create_endpoint(
                service_id=service.id,
                interface='public',
                url=self._site.url(name),
            )
        for project in ('service', 'demo'):
            identity.create_project(name=project, domain_id='default')
        for user, (scope, roles) in USERS.items():
            self.add_user(user, scope, roles)

    def add_user(
        self, name: str, project: str | None, roles: Sequence[str]
    ) -> None:
        self._identity().create_user(
            name=name, password=self.password, domain_id='default'
        )
        self._projects[name] = project
        for role in roles:
            self.grant(name, role)

    def grant(self, user: str, role: str) -> None:
        self.admin.grant_role(role, user=user, **self._target(user))

    def revoke(self, user: str, role: str) -> None:
        self.admin.revoke_role(role, user=user, **self._target(user))

    def set_enabled(self, user: str, enabled: bool) -> None:
        """Disabling a user also revokes its tokens for good."""
        found = self._identity().find_user(user, ignore_missing=False)
        self._identity().update_user(found, is_enabled=enabled)

    def credentials(self, user: str) -> dict[str, str]:
        """As in clouds.yaml, or in a section with auth_type = password."""
        scope = {'system_scope': 'all'}
        if project := self._projects[user]:
            scope = {'project_name': project, 'project_domain_id': 'default'}
        return scope | {
            'auth_url': self.url,
            'username': user,
            'user_domain_id': 'default',
            'password': self.password,
        }

    def connect(self, user_agent: str) -> openstack.connection.Connection:
        """A new administrator's connection to both APIs."""
        return _Operator(
            self._session('lab', user_agent),
            self.connect_as('admin', user_agent),
        )

    def ironic_session(self) -> session.Session:
        return self.admin.session

    def connect_as(
        self, user: str, user_agent: str = 'lab-user'
    ) -> openstack.connection.Connection:
        return auth.connection(self._session(user, user_agent))

    def ironic_options(self) -> settings.Options:
        return self._service_options(
            neutron='ironic', service_catalog='ironic'
        )

    def neutron_options(self) -> settings.Options:
        return self._service_options(ironic='notifier')

    def _identity(self) -> Any:
        return self.admin.identity  # Typed as either version 2 or 3.

    def _session(self, user: str, user_agent: str) -> session.Session:
        password = v3.Password(**self.credentials(user))  # type: ignore[arg-type]
        return auth.new_session(password, user_agent)

    def _service_options(self, **users: str) -> settings.Options:
        checker = self._section('lab') | {
            'www_authenticate_uri': self.url,
            'interface': 'public',
            # So that a change of roles or a revocation tells at once.
            'token_cache_time': 1,
        }
        return {
            'DEFAULT': {'auth_strategy': 'keystone'},
            'keystone_authtoken': checker,
            **{name: self._section(user) for name, user in users.items()},
        }

    def _section(self, user: str) -> dict[str, object]:
        return {'auth_type': 'password', **self.credentials(user)}

    def _target(self, user: str) -> dict[str, Any]:
        project = self._projects[user]
        return {'project': project} if project else {'system': 'all'}

"""Keystone's configuration and commands."""

import base64
import importlib.util
import os
import sys

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import ini
from ironic_neutron_sync.lab.services import site

_MANAGE = 'from keystone.cmd import manage; manage.main()'
_SERVE = """\
from cheroot import wsgi
from keystone.wsgi import api
wsgi.Server(
    {address!r}, api.application, request_queue_size=512, timeout=600
).safe_start()
"""


class Server:
    def __init__(
        self,
        where: site.Site,
        token_life: int,
        database: settings.Options,
    ) -> None:
        if not importlib.util.find_spec('keystone'):
            raise waiting.LabError(
                'This lab needs Keystone. Install ironic-neutron-sync[test].'
            )
        self._site = where
        self.conf = ini.ConfigFile(
            where.root / 'keystone.conf',
            _keys(where),
            database,
            {
                'identity': {'password_hash_rounds': 4},
                'token': {'expiration': token_life},
            },
        )
        address = (site.HOST, where.port('keystone'))
        self.service = where.service(
            'keystone',
            sys.executable,
            '-c',
            _SERVE.format(address=address),
            ready=lambda: site.answers(where.url('keystone')),
            OS_KEYSTONE_CONFIG_DIR=str(where.root),
        )

    def start(self, url: str, admin_password: str) -> None:
        self._manage('db_sync')
        self.service.start(wait=False)
        self._manage(
            'bootstrap',
            OS_BOOTSTRAP_PASSWORD=admin_password,
            OS_BOOTSTRAP_PUBLIC_URL=url,
        )
        self.service.start()

    def _manage(self, command: str, **env: str) -> None:
        manage = (sys.executable, '-c', _MANAGE, '--config-file')
        self._site.service(
            f'keystone-{command}',
            *manage,
            self.conf.path,
            command,
            ready=lambda: True,
            **env,
        ).run()


def _keys(where: site.Site) -> settings.Options:
    keys = where.directory('keystone-keys')
    keys.chmod(0o700)
    (keys / '0').write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    users = ('fernet_tokens', 'fernet_receipts', 'credential')
    return {section: {'key_repository': keys} for section in users}

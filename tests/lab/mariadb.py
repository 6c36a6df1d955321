"""A private MariaDB server on loopback."""

import contextlib
import getpass
import os
import secrets
import subprocess

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import site
from tests.lab import programs


class MariaDb(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        lab.progress('Starting MariaDB')
        self._define(lab.site)
        self._install.run()
        self.service.start()
        lab.database = self

    def _define(self, where: site.Site) -> None:
        install, server, self._client = (
            programs.find(name, 'mariadb-server')
            for name in ('mariadb-install-db', 'mariadbd', 'mariadb')
        )
        self._port = where.port('mariadb')
        # The server may run as root, and any local user can reach its port.
        self._password = secrets.token_hex()
        accounts = where.root / 'mariadb-accounts.sql'
        accounts.write_text(
            "DELETE FROM mysql.global_priv WHERE User IN ('root', '');\n"
            'FLUSH PRIVILEGES;\n'
            f"GRANT ALL ON *.* TO lab IDENTIFIED BY '{self._password}';\n"
        )
        common = (
            '--no-defaults',
            f'--datadir={where.directory("mariadb")}',
            f'--user={getpass.getuser()}',
            '--innodb-log-file-size=16M',
            # Nothing here has to survive a power cut.
            '--innodb-flush-log-at-trx-commit=0',
            '--debug-no-sync',
        )
        self._install = where.service(
            'mariadb-install',
            install,
            *common,
            '--skip-test-db',
        )
        self.service = where.service(
            'mariadb',
            server,
            *common,
            f'--bind-address={site.HOST}',
            f'--port={self._port}',
            # Relative to the data, as a socket's path must be short.
            '--socket=mariadb.sock',
            '--max-connections=1000',
            f'--init-file={accounts}',
            ready=lambda: 'ready for connections' in self.service.output(),
        )

    def create(self, name: str, *, shared: bool = False) -> settings.Options:
        self._execute(f'CREATE DATABASE {name} CHARACTER SET utf8')
        server = f'lab:{self._password}@{site.HOST}:{self._port}'
        url = f'mysql+pymysql://{server}/{name}'
        return {'database': {'connection': f'{url}?charset=utf8'}}

    def no_writer(self, name: str) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()  # It locks rows.

    def _execute(self, statement: str) -> None:
        address = (f'--host={site.HOST}', f'--port={self._port}', '-ulab')
        done = subprocess.run(
            [self._client, '--no-defaults', *address, '-e', statement],
            env=os.environ | {'MYSQL_PWD': self._password},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise waiting.LabError(f'{statement} failed: {done.stderr}')

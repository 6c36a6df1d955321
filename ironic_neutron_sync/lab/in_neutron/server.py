"""The process that serves Neutron's API."""

import importlib.metadata
import os
import pathlib
from typing import Any

from cheroot import wsgi
from neutron import server
from neutron.db.migration.models import head
from neutron.server import api
import neutron_lib.db.api
from neutron_lib.plugins import directory
from oslo_config import cfg

from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.in_neutron import notifier
from ironic_neutron_sync.lab.in_neutron import wrapper
from ironic_neutron_sync.lab.services import site


def _load(tap: type[notifier.Tap]) -> Any:
    cfg.CONF.set_default('api_paste_config', str(_paste_config()))
    # neutron-db-manage's migrations do not run on SQLite.
    writer = neutron_lib.db.api.get_context_manager().writer
    with writer.get_engine().begin() as database:
        head.get_metadata().create_all(database)
    notifier.install(tap)
    application = api.api_server()
    drivers = directory.get_plugin().mechanism_manager.mech_drivers
    if 'lab-recorder' in drivers:
        with database_lock.held():
            drivers['lab-recorder'].obj.catch_up()
    if 'lab-switch' in drivers:
        with database_lock.held():
            drivers['lab-switch'].obj.resume()
    return application


def _paste_config() -> pathlib.Path:
    (path,) = (
        file
        for file in importlib.metadata.files('neutron') or ()
        if file.match('etc/neutron/api-paste.ini')
    )
    return pathlib.Path(path.locate()).resolve()


def main(
    wrap: type[wrapper.Wrapper] = wrapper.Wrapper,
    tap: type[notifier.Tap] = notifier.Tap,
) -> None:
    application = server.boot_server(lambda: _load(tap), prog='neutron-api')
    wsgi.Server(
        (site.HOST, int(os.environ['LAB_NEUTRON_PORT'])),
        wrap(application),
        # A request that is made to hang keeps its thread.
        numthreads=256,
        request_queue_size=512,
        # Keep idle connections. The default, 10 s, closes one just as stock
        # Ironic polls again.
        timeout=600,
    ).safe_start()


if __name__ == '__main__':
    main()

"""Private instances of nginx and Apache, on loopback."""

import dataclasses
import itertools
import pathlib
import shutil
import tempfile

from ironic_neutron_sync.lab.services import site
from tests.lab import programs

# Each with the ways that it has of not opening and reading a file.
_NGINX = """
daemon off;
pid {files}/pid;
events {{}}
http {{
    access_log {files}/access.log;
    client_body_temp_path {files};
    fastcgi_temp_path {files};
    proxy_temp_path {files};
    scgi_temp_path {files};
    uwsgi_temp_path {files};
    sendfile on;
    open_file_cache max=100;
    server {{
        listen {address};
        root {root};
    }}
}}
"""
_APACHE = """
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName localhost
Listen {address}
User nobody
Group nogroup
DefaultRuntimeDir {files}
PidFile {files}/pid
ErrorLog {files}/error.log
TransferLog {files}/access.log
EnableMMAP on
EnableSendfile on
DocumentRoot {root}
"""
# The program, its Debian package, its arguments and its configuration.
_KINDS = {
    'nginx': ('nginx', 'nginx', ('-e', 'stderr', '-c'), _NGINX),
    'apache': ('apache2', 'apache2-bin', ('-DFOREGROUND', '-f'), _APACHE),
}
KINDS = tuple(_KINDS)

_NOATIME = 'mount -t tmpfs -o noatime,mode=755 lab "$0" && exec "$@"'
_NUMBERS = itertools.count(1)


@dataclasses.dataclass(frozen=True)
class WebServer:
    url: str
    root: pathlib.Path
    access_log: pathlib.Path


def start(where: site.Site, kind: str, *, noatime: bool = False) -> WebServer:
    """Serve a new directory until the site closes.

    With ``noatime`` it is a tmpfs in the server's own mount namespace.
    """
    program, package, arguments, template = _KINDS[kind]
    name = f'{kind}-{next(_NUMBERS)}'
    files, port = where.directory(name), where.port(name)
    # Its workers are not root, and could not enter the lab's directory.
    root = pathlib.Path(tempfile.mkdtemp(prefix='ironic-neutron-sync-http-'))
    where.on_exit(lambda: shutil.rmtree(root))
    root.chmod(0o755)
    config = files / 'config'
    config.write_text(
        template.format(files=files, root=root, address=f'{site.HOST}:{port}')
    )
    mount = ('unshare', '--mount', 'sh', '-c', _NOATIME, root)
    service = where.service(
        name,
        *(mount if noatime else ()),
        *(programs.find(program, package), *arguments, config),
        ready=lambda: site.listens(port),
    )
    service.start()
    # A kill would leave Apache's semaphores behind.
    where.on_exit(service.stop)
    seen_from_here = f'/proc/{service.pid}/root{root}' if noatime else root
    return WebServer(
        where.url(name), pathlib.Path(seen_from_here), files / 'access.log'
    )

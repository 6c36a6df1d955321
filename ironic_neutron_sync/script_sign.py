"""Tell whether a file has been fetched, by its access time.

The time is set to 0 beforehand. Even with the mount option ``relatime``, the
next read then changes it. That needs no service, and survives a restart.
"""

import datetime
import os
import pathlib
import secrets
import tempfile

from oslo_utils import strutils
import requests

from ironic_neutron_sync.model import explain

_TIMEOUT = 5.0


def arm(path: pathlib.Path) -> None:
    os.utime(path, ns=(0, path.stat().st_mtime_ns))


def read_at(path: pathlib.Path) -> datetime.datetime | None:
    """When the file was read since ``arm``, if it was; or raise OSError."""
    if not (seconds := path.stat().st_atime):
        return None
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)


def probe(root: str | None, url: str | None, verify: str) -> str:
    """Why a fetch from ``url`` leaves no sign in ``root``; empty if it does.

    :param verify: Ironic's ``webserver_verify_ca``.
    """
    if not (root and url):
        return '[deploy]http_root or [deploy]http_url is not set'
    try:
        with tempfile.NamedTemporaryFile(
            prefix='neutron-sync-probe-', dir=root
        ) as file:
            return _fetch(pathlib.Path(file.name), url, verify)
    except requests.RequestException as exc:
        # Its text has the URL, and that can have a password.
        return f'[deploy]http_url cannot be reached ({type(exc).__name__})'
    except OSError as exc:
        reason = explain.plain(exc, 200)
        return f'a probe cannot be made under [deploy]http_root ({reason})'


def _fetch(path: pathlib.Path, url: str, verify: str) -> str:
    content = secrets.token_hex().encode()
    path.write_bytes(content)
    path.chmod(0o644)
    with requests.Session() as session:
        # A node uses no proxy either.
        session.trust_env = False
        wanted = strutils.bool_from_string(verify, default=None)
        session.verify = verify if wanted is None else wanted
        # A cache would read the file for the first fetch only.
        for cause in (
            'it is mounted with noatime, or a copy of it is served',
            'a cache answers for it',
        ):
            arm(path)
            answer = session.get(
                f'{url.rstrip("/")}/{path.name}', timeout=_TIMEOUT
            )
            if answer.content != content:
                return (
                    '[deploy]http_url does not serve [deploy]http_root (HTTP '
                    f'{answer.status_code} for a new file)'
                )
            if not read_at(path):
                return (
                    'a fetch leaves the access time under [deploy]http_root '
                    f'unchanged, so {cause}'
                )
    return ''

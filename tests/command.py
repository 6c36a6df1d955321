"""Run the installed command as a user would."""

import contextlib
import dataclasses
import http.server
import json
import os
import pathlib
import socket
import subprocess
import sys
import threading

SCRIPT = pathlib.Path(sys.executable).with_name('ironic-neutron-sync')


@dataclasses.dataclass
class Result:
    code: int
    out: str
    err: str

    def __post_init__(self):
        assert 'Traceback' not in self.err, self.err
        assert 'Warning' not in self.err, self.err

    @property
    def rows(self):
        return json.loads(self.out)

    def column(self, key, value):
        return {row[key]: row[value] for row in self.rows}


def standalone(ironic_url, neutron_url):
    return {
        'OS_AUTH_TYPE': 'none',
        'OS_ENDPOINT': ironic_url,
        'OS_NETWORK_ENDPOINT_OVERRIDE': neutron_url,
    }


def foreign(name):
    """Whether a variable could lead to the user's own cloud or proxy."""
    return name.startswith(('OS_', 'IRONIC_CONFIG_')) or name.lower().endswith(
        '_proxy'
    )


@contextlib.contextmanager
def start(env, *args, program=(SCRIPT,), **streams):
    clean = {k: v for k, v in os.environ.items() if not foreign(k)}
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE}
    with subprocess.Popen(
        [*program, *map(str, args)],
        env=clean | {'OS_CLIENT_CONFIG_FILE': os.devnull} | env,
        stdin=subprocess.DEVNULL,
        text=True,
        **pipes | streams,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    out, err = process.communicate(timeout=300)
    return Result(process.returncode, out, err)


def run(env, *args, **options):
    with start(env, *args, '-f', 'json', **options) as process:
        return finish(process)


@contextlib.contextmanager
def dead_url(hung=False):
    """A port of our own that refuses, or that accepts and never answers."""
    with socket.socket() as held:
        held.bind(('127.0.0.1', 0))
        if hung:
            held.listen(50)
        yield f'http://127.0.0.1:{held.getsockname()[1]}'


@contextlib.contextmanager
def serve(answer):
    """Serve ``answer(request, body) -> (status, JSON)``; yield the URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers['Content-Length'] or 0))
            status, body = answer(self, json.loads(sent or 'null'))
            data = json.dumps(body).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header('Content-Type', 'application/json')
                self.send_header('Content-Length', str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        do_DELETE = do_PATCH = do_POST = do_PUT = do_GET

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f'http://127.0.0.1:{server.server_port}'
        finally:
            server.shutdown()

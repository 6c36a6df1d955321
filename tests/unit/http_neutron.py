"""Ports and tokens over HTTP, with faults that the real services lack."""

import contextlib
import http.server
import json
import threading
import urllib.parse

from keystoneauth1 import noauth
from keystoneauth1 import session
from keystoneauth1.identity import v3
import openstack

from tests.unit import simulation


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections += 1
        self.number = self.server.connections

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        server = self.server
        self.rfile.read(int(self.headers.get('Content-Length', 0)))
        url = urllib.parse.urlsplit(self.path)
        if self.number <= server.forgotten:
            return self.drop()
        server.requests.append((self.command, url.path))
        fault = server.faults.get(url.path.rpartition('/')[2])
        fault = fault.pop(0) if fault else 'hang' if server.hung else None
        if fault == 'hang':
            server.hanging.set()
            server.stopping.wait()
        if fault in ('hang', 'drop'):
            return self.drop()
        status, body = (
            (fault, {}) if isinstance(fault, int) else self.answer(url)
        )
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = (
            f'HTTP/1.1 {status} Answer\r\nX-Subject-Token: token\r\n'
            f'Content-Length: {len(data)}\r\n'
        ).encode()
        if fault == 'trickling headers':
            return self.trickle(head + b'X-Padding: ')
        if fault == 'trickling body':
            return self.trickle(b'HTTP/1.1 200 OK\r\n\r\n')
        if fault == 'cut off':
            data, self.close_connection = data[:1], True
        return self.wfile.write(head + b'\r\n' + data)

    do_POST = do_PUT = do_DELETE = do_GET

    def answer(self, url):
        if len(self.path) > 8000:
            return 414, {}
        if url.path.endswith('/tokens'):
            return 201, self.server.token()
        if url.path.endswith('/ports'):
            return self.server.ports(urllib.parse.parse_qs(url.query))
        if url.path.rstrip('/') == '/v2.0':
            return 200, {'resources': []}
        link = {'rel': 'self', 'href': f'{self.server.url}/v2.0/'}
        version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
        return 200, {'versions': [version]}

    def drop(self):
        self.close_connection = True

    def trickle(self, start):
        self.wfile.write(start)
        while not self.server.stopping.wait(0.01):
            self.wfile.write(b' ')
        self.drop()

    def log_message(self, *args):
        pass


class Server(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(('127.0.0.1', 0), Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.statuses = {}
        self.page_size = 1000
        self.queries = []
        #: Answers in place of the real ones, by the request's number.
        self.answers = {}
        self.hung = False
        self.stopping = threading.Event()
        self.hanging = threading.Event()
        #: By the last part of a path, the fates of its next requests: a
        #: status, or one of the words in the handler.
        self.faults = {}
        self.requests = []
        self.connections = 0
        self.forgotten = 0

    def forget_connections(self):
        """As a balancer does: each is cut off only when it is next used."""
        self.forgotten = self.connections

    def connect(self, url=None, **options):
        return openstack.connection.Connection(
            session=session.Session(auth=noauth.NoAuth()),
            network_endpoint_override=url or self.url,
            **options,
        )

    def log_in(self, **options):
        auth = v3.Password(f'{self.url}/v3', user_id='me', password='hunter2')
        return openstack.connection.Connection(
            session=session.Session(auth=auth), **options
        )

    def token(self):
        endpoint = {'interface': 'public', 'url': self.url, 'region': 'one'}
        catalog = [{'type': 'network', 'endpoints': [endpoint]}]
        expiry = '2999-01-01T00:00:00Z'
        return {'token': {'expires_at': expiry, 'catalog': catalog}}

    def ports(self, query):
        self.queries.append(query)
        if answer := self.answers.get(len(self.queries)):
            return answer
        ids = [i for i in query.get('id', self.statuses) if i in self.statuses]
        page = [
            {
                'id': id_,
                'status': self.statuses[id_],
                'admin_state_up': True,
                'binding:host_id': simulation.HOST,
                'binding:vif_type': 'other',
                'binding:vif_details': {'bound_drivers': {'0': 'switch'}},
            }
            for id_ in ids[: self.page_size]
        ]
        more = len(page) == self.page_size
        links = [{'rel': 'next', 'href': 'elsewhere'}] if more else []
        return 200, {'ports': page, 'ports_links': links}


@contextlib.contextmanager
def serve():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()

"""A port list over HTTP that misbehaves in ways that Neutron will not."""

import contextlib
import http.server
import json
import threading
import urllib.parse

from keystoneauth1 import noauth
from keystoneauth1 import session
import openstack

from tests.unit import rig


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        if self.server.hung:
            self.server.stopping.wait()
            return
        if len(self.path) > 8000:
            status, body = 414, {}
        elif url.path.endswith('/ports'):
            status, body = self.server.ports(urllib.parse.parse_qs(url.query))
        else:
            link = {'rel': 'self', 'href': f'{self.server.url}/v2.0/'}
            version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
            status, body = 200, {'versions': [version]}
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header('Content-Length', str(len(data)))
        self.end_headers()
        self.wfile.write(data)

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

    def connect(self, url=None):
        return openstack.connection.Connection(
            session=session.Session(auth=noauth.NoAuth()),
            network_endpoint_override=url or self.url,
        )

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
                'binding:host_id': rig.HOST,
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

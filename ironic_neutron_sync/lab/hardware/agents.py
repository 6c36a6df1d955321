"""The process that boots ramdisks and serves their API and Ironic's files."""

import functools
import http.server
import json
import logging
import sys
import threading
import time

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.hardware import ramdisk
from ironic_neutron_sync.lab.services import site

_RAMDISKS: dict[str, ramdisk.Ramdisk] = {}


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if not self.path.startswith('/agents/'):
            super().do_GET()
        elif agent := self._agent():
            self._answer({'commands': agent.commands})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
        if agent := self._agent():
            self._answer(agent.execute(body['name'], body['params']))

    def _agent(self) -> ramdisk.Ramdisk | None:
        # Without one, the connection closes unanswered, as if refused.
        agent = _RAMDISKS.get(self.path.split('/')[2])
        return agent if agent and agent.running else None

    def _answer(self, body: object) -> None:
        self.send_response(200)
        self.send_header('Content-Type', 'application/json')
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def _follow_power(ironic_url: str, own_url: str) -> None:
    root = site.own_root()
    log = journal.Journal(root)
    while True:
        for record in log.read_new():
            if record.kind != 'power' or not record.node:
                continue
            if previous := _RAMDISKS.pop(record.node, None):
                previous.halt()
            host = machine.Machine(root, record.node)
            if record['state'] != 'on' or host.boot_device != 'pxe':
                continue
            if ramdisk.is_booted_by(host.boot_from_network()):
                agent = ramdisk.Ramdisk(host, log, ironic_url, own_url)
                _RAMDISKS[record.node] = agent
                threading.Thread(target=agent.run, daemon=True).start()
        time.sleep(0.05)


def main(port: str, ironic_url: str) -> None:
    logging.basicConfig(level=logging.INFO, format='%(asctime)s %(message)s')
    handler = functools.partial(_Handler, directory=site.own_root() / 'http')
    server = _Server((site.HOST, int(port)), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    _follow_power(ironic_url, f'http://{site.HOST}:{port}')


if __name__ == '__main__':
    main(*sys.argv[1:])

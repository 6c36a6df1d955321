"""As much of Ironic and Neutron as it takes to count and break requests."""

import base64
import copy
import urllib.parse
import uuid

from ironic_neutron_sync.cli import inventory

# Smaller than the commands ask for, so that every list is paginated.
PAGE = 400


class Cloud:
    def __init__(self):
        self.url = ''
        self.nodes, self.nics, self.groups, self.ports = {}, [], [], []
        self.enabled = ['neutron', 'flat', 'neutron-sync', 'flat-sync']
        self.requests = []
        #: Called with the method and path; a status replaces the answer.
        self.before = self.after = lambda method, path: None
        self.login = None
        self.hide_bindings = False

    def node(self, **fields):
        node = dict.fromkeys(inventory.NODE_FIELDS) | {
            'uuid': str(uuid.uuid4()),
            'name': f'node-{len(self.nodes)}',
            'driver': 'ipmi',
            'network_interface': 'neutron',
            'instance_info': {},
            'provision_state': 'active',
            'maintenance': False,
            **fields,
        }
        self.nodes[node['uuid']] = node
        return node

    def nic(self, node, **fields):
        nic = dict.fromkeys(inventory.PORT_FIELDS) | {
            'uuid': str(uuid.uuid4()),
            'node_uuid': node['uuid'],
            'address': '52:54:00:' + len(self.nics).to_bytes(3).hex(':'),
            'internal_info': {},
            'pxe_enabled': True,
            **fields,
        }
        self.nics.append(nic)
        return nic

    def port(self, nic, phase='tenant', **fields):
        port = {
            'id': str(uuid.uuid4()),
            'name': '',
            'status': 'ACTIVE',
            'admin_state_up': True,
            'mac_address': nic['address'],
            'device_id': '',
            'device_owner': '' if phase == 'tenant' else 'baremetal:none',
            'binding:host_id': nic['node_uuid'],
            'binding:vif_type': 'other',
        } | {k.replace('binding_', 'binding:'): v for k, v in fields.items()}
        if phase:
            nic['internal_info'][f'{phase}_vif_port_id'] = port['id']
        self.ports.append(port)
        return port

    def answer(self, request, body):
        url = urllib.parse.urlsplit(request.path)
        service, _, *path = [*url.path.strip('/').split('/'), '']
        if not any(path):
            return 200, self._versions(service)
        call = request.command, '/'.join([service, *path]).strip('/')
        self.requests.append(call)
        if len(request.path) > 8000:
            return 414, {}
        if self.login and request.headers['Authorization'] != self._basic():
            return 401, {}
        if status := self.before(*call):
            return status, {}
        query = urllib.parse.parse_qs(url.query)
        if service == 'neutron':
            answer = 200, self._neutron_ports(query)
        elif 'maintenance' in path:
            reason = body and body['reason']
            self.nodes[path[1]].update(
                maintenance=bool(body), maintenance_reason=reason
            )
            answer = 202, {}
        else:
            answer = copy.deepcopy(self._ironic(*path[:2], query, body))
        return (status, {}) if (status := self.after(*call)) else answer

    def _basic(self):
        return 'Basic ' + base64.b64encode(self.login.encode()).decode()

    def _versions(self, service):
        name = 'v2.0' if service == 'neutron' else 'v1'
        link = {'rel': 'self', 'href': f'{self.url}/{service}/{name}/'}
        version = {'id': name, 'status': 'CURRENT', 'links': [link]}
        if service == 'ironic':
            version |= {'min_version': '1.1', 'version': '1.101'}
        return {'versions': [version]}

    def _ironic(self, kind, name, query, patch):
        if kind == 'drivers':
            driver = {
                'name': 'ipmi',
                'enabled_network_interfaces': self.enabled,
            }
            return 200, {'drivers': [driver]}
        if name:
            return self._node(name, patch)
        items = {
            'nodes': self.nodes.values(),
            'ports': self.nics,
            'portgroups': self.groups,
        }[kind]
        if 'node' in query:
            items = [i for i in items if i['node_uuid'] in query['node']]
        page, more = _page(list(items), 'uuid', query)
        return 200, {kind: page, 'next': 'elsewhere' if more else None}

    def _node(self, name, patch):
        for node in self.nodes.values():
            if name in (node['uuid'], node['name']):
                node.update(
                    {op['path'][1:]: op['value'] for op in patch or ()}
                )
                return 200, node
        return 404, {}

    def _neutron_ports(self, query):
        ports = self.ports
        for key in query.keys() - {'fields', 'limit', 'marker'}:
            values = set(query[key])
            ports = [port for port in ports if port[key] in values]
        page, more = _page(ports, 'id', query)
        if self.hide_bindings:
            page = [{k: p[k] for k in p if ':' not in k} for p in page]
        return {'ports': page, 'ports_links': [{'rel': 'next'}] * more}


def _page(items, key, query):
    if 'marker' in query:
        items = items[[i[key] for i in items].index(query['marker'][0]) + 1 :]
    size = min(PAGE, int(query.get('limit', [PAGE])[0]))
    return items[:size], len(items) > size

"""As much of Ironic and Neutron as it takes to count and break requests."""

import base64
import collections
import copy
import urllib.parse
import uuid

from ironic_neutron_sync.cli.cloud import inventory
from tests import discovery

# Smaller than the commands ask for, so that every list is paginated.
PAGE = 400


class Cloud:
    def __init__(self):
        self.url = ''
        self.nodes, self.nics, self.groups, self.ports = {}, [], [], []
        self.enabled = ['neutron', 'flat', 'neutron-sync', 'flat-sync']
        self.agents = []
        self.requests = []
        #: Called with the method and path; a status replaces the answer.
        self.before = self.after = lambda method, path: None
        self.login = None
        #: Each node's entries by its UUID, oldest first.
        self.history = collections.defaultdict(list)
        self.sorts_history = True
        #: Neutron's other collections; any that is not here gets 404.
        self.resources = {}
        self.hide_bindings = False
        self.may_bind = True
        #: As for a project, which sees only some nodes and no driver.
        self.partial = False
        #: The network on each link, as "switch port". Like a real driver, a
        #: bind or an unbind stops at the first switch that is away.
        self.vlans, self.away = {}, set()
        self.networks = [
            {'id': str(uuid.uuid4()), 'name': name}
            for name in ('boot', 'twin', 'twin')
        ]

    def node(self, **fields):
        node = dict.fromkeys(inventory.NODE_FIELDS) | {
            'uuid': str(uuid.uuid4()),
            'name': f'node-{len(self.nodes)}',
            'driver': 'ipmi',
            'network_interface': 'neutron',
            'instance_info': {},
            'provision_state': 'active',
            'maintenance': False,
            'created_at': None,
            'updated_at': None,
            **fields,
        }
        self.nodes[node['uuid']] = node
        return node

    def nic(self, node, **fields):
        nic = dict.fromkeys(inventory.PORT_FIELDS) | {
            'uuid': str(uuid.uuid4()),
            'node_uuid': node['uuid'],
            'address': '52:54:00:'
            + len(self.nics).to_bytes(3, 'big').hex(':'),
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
            'binding:vnic_type': 'baremetal',
            'binding:profile': {'local_link_information': self._links(nic)},
            'network_id': self.networks[phase == 'tenant']['id'],
            'revision_number': 1,
        } | {k.replace('binding_', 'binding:'): v for k, v in fields.items()}
        if phase:
            nic['internal_info'][f'{phase}_vif_port_id'] = port['id']
        self.ports.append(port)
        return port

    def _links(self, nic):
        members = [nic]
        if nic in self.groups:
            group = nic['uuid']
            members = [n for n in self.nics if n['portgroup_uuid'] == group]
        return [dict(n['local_link_connection'] or {}) for n in members]

    def answer(self, request, body):
        url = urllib.parse.urlsplit(request.path)
        service, _, *path = [*url.path.strip('/').split('/'), '']
        if not any(path):
            return 200, discovery.versions(f'{self.url}/{service}', service)
        call = request.command, '/'.join([service, *path]).strip('/')
        self.requests.append(call)
        if len(request.path) > 8000:
            return 414, {}
        if self.login and request.headers['Authorization'] != self._basic():
            return 401, {}
        if status := self.before(*call):
            return status, {}
        query = urllib.parse.parse_qs(url.query)
        collection = '/'.join(path).strip('/')
        if service == 'neutron' and collection in self.resources:
            key = collection.rpartition('/')[2]
            answer = 200, {key: _matching(self.resources[collection], query)}
        elif 'history' in path:
            answer = self._history(path[1], query)
        elif service == 'neutron' and path[0] == 'ports' and path[1]:
            answer = copy.deepcopy(self._port(request, path[1], body))
        elif 'vifs' in path:
            answer = self._detach(path[3])
        elif service == 'neutron':
            answer = self._neutron(*path[:2], query, body)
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

    def _ironic(self, kind, name, query, patch):
        if kind == 'drivers' and self.partial:
            return 403, {}
        if kind == 'drivers':
            driver = {
                'name': 'ipmi',
                'enabled_network_interfaces': self.enabled,
            }
            return 200, {'drivers': [driver]}
        if kind == 'events':
            return 200, {}
        if kind == 'nodes' and 'created_at' in str(query.get('fields')):
            return 400, {}
        if name and kind == 'nodes':
            return self._node(name, patch)
        items = {
            'nodes': self.nodes.values(),
            'ports': self.nics,
            'portgroups': self.groups,
        }[kind]
        if name:
            return 200, next(i for i in items if i['uuid'] == name)
        if 'instance_uuid' in query:
            wanted = query['instance_uuid']
            items = [i for i in items if i['instance_uuid'] in wanted]
        if 'node' in query:
            items = [i for i in items if i['node_uuid'] in query['node']]
        page, more = _page(list(items), 'uuid', query)
        return 200, {kind: page, 'next': 'elsewhere' if more else None}

    def _history(self, node, query):
        entries = self.history[node]
        if 'sort_dir' in query:
            if not self.sorts_history:
                fault = '{"faultstring": "Unexpected arguments: sort_dir"}'
                return 400, {'error_message': fault}
            entries = entries[::-1]
        assert 'detail' in query
        page, more = _page(entries, 'uuid', query)
        return 200, {'history': page, 'next': 'elsewhere' if more else None}

    def _node(self, name, patch):
        for node in self.nodes.values():
            if name in (node['uuid'], node['name']):
                node.update(
                    {op['path'][1:]: op['value'] for op in patch or ()}
                )
                return 200, node
        return 404, {}

    def _detach(self, vif):
        for nic in self.nics + self.groups:
            if nic['internal_info'].get('tenant_vif_port_id') == vif:
                del nic['internal_info']['tenant_vif_port_id']
        return 200, {}

    def _port(self, request, port_id, body):
        port = next((p for p in self.ports if p['id'] == port_id), None)
        if not port:
            return 404, {}
        revision = f'revision_number={port["revision_number"]}'
        if request.headers['If-Match'] not in (None, revision):
            return 412, {}
        if request.command == 'DELETE':
            self.ports.remove(port)
        elif body:
            if 'mac_address' in body['port'] and port['binding:host_id']:
                return 409, {}
            old = dict(port)
            port.update(body['port'])
            port['revision_number'] += 1
            port['mac_address'] = port['mac_address'] or 'fa:16:3e:00:00:01'
            if not port['binding:host_id']:
                port.update({'binding:vif_type': 'unbound', 'status': 'DOWN'})
                self.set_vlans(old, None)
            elif not old['binding:host_id']:
                port['binding:vif_type'] = 'other'
                if not self.set_vlans(port, port['network_id']):
                    return 500, {}
                port['status'] = 'ACTIVE'
        return 200, {'port': port}

    def set_vlans(self, port, network):
        bound = port['binding:profile'] if port['binding:host_id'] else {}
        for link in bound.get('local_link_information', ()):
            if (switch := link.get('switch_info')) in self.away:
                return False
            self.vlans[f'{switch} {link.get("port_id")}'] = network
        return True

    def _neutron(self, kind, name, query, body):
        if body and not self.may_bind:
            return 403, {}
        if body:
            message = f'Network {body["port"]["network_id"]} was not found'
            return 404, {'NeutronError': {'message': message}}
        if kind == 'ports':
            return 200, self._neutron_ports(query)
        if kind == 'agents':
            return 200, {kind: self.agents}
        if kind != 'networks':
            return 404, {}
        if name:
            found = any(name == network['id'] for network in self.networks)
            return 200 if found else 404, {}
        if 'name' not in query:
            return 200, {kind: self.networks}
        wanted = query['name'][0].lower()  # As MySQL compares.
        return 200, {kind: [n for n in self.networks if n['name'] == wanted]}

    def _neutron_ports(self, query):
        page, more = _page(_matching(self.ports, query), 'id', query)
        if self.hide_bindings:
            page = [{k: p[k] for k in p if ':' not in k} for p in page]
        return {'ports': page, 'ports_links': [{'rel': 'next'}] * more}


def _matching(items, query):
    for key in query.keys() - {'fields', 'limit', 'marker'}:
        values = set(query[key])
        items = [item for item in items if item[key] in values]
    return items


def _page(items, key, query):
    if 'marker' in query:
        items = items[[i[key] for i in items].index(query['marker'][0]) + 1 :]
    size = min(PAGE, int(query.get('limit', [PAGE])[0]))
    return items[:size], len(items) > size

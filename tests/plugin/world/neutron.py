"""As much of Neutron's API as Ironic and the plugin use."""

import collections
import dataclasses
import math
import threading
import uuid

import requests

URL = 'http://neutron.invalid'
NETWORKS = {
    name: str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
    for name in (
        'provisioning',
        'cleaning',
        'inspection',
        'rescuing',
        'servicing',
        'tenant',
    )
}
_NAMES = {id_: name for name, id_ in NETWORKS.items()}
_REFUSED = ('refused', 'lied')


class Refusal(Exception):
    def __init__(self, status, message=''):
        self.answer = status, {'NeutronError': {'message': message}}


@dataclasses.dataclass
class Fault:
    """Gives the next ``times`` matching requests this status."""

    method: str
    #: None resets the connection.
    status: int | None
    times: float = 1
    #: The request is carried out all the same.
    after: bool = False
    kind: str = 'ports'


class Neutron:
    def __init__(self, clock, switches):
        self._clock = clock
        self._switches = switches
        #: The bound ports whose links get their VLAN as they turn ACTIVE.
        self._due = set()
        #: Has the ``timeout`` of the request that this thread is sending.
        self.caller = threading.local()
        #: The seconds after which a proxy gives up, and what it answers.
        self.proxy_timeout, self.proxy_status = math.inf, 504
        self._ports = {}
        self._bound_at = {}
        #: By MAC or network name: the seconds that the switch takes, or
        #: 'error' or 'binding_failed'. A change applies to bound ports too.
        self.switch = {}
        #: By network name, what becomes of the next binds: 'refused' inside
        #: the request, as with networking-generic-switch; or 'error',
        #: 'binding_failed' or 'stuck' until the next update. 'lied' is
        #: refused too, but by a driver that has said ACTIVE already.
        self.flaky = collections.defaultdict(list)
        self._fates = {}
        self.faults = []
        self.free_addresses = 1000
        self.routed = False
        #: The networks whose subnet has DHCP disabled.
        self.without_dhcp = set()
        #: By network name.
        self.physnets = {}
        #: The mechanism driver that binds the ports.
        self.driver = 'genericswitch'
        #: By id, the status of each.
        self.routers = {}
        self.binds = collections.Counter()
        self.down = False
        self.agent_alive = lambda: True
        self.requests = []
        self.on_request = lambda method, path: None

    def hold(self, *keys):
        self.switch.update(dict.fromkeys(keys, math.inf))

    def go_down(self, seconds):
        self.down = True
        self._clock.later(seconds, lambda: setattr(self, 'down', False))

    def release(self):
        self.switch.clear()

    def create(self, **fields):
        network = fields.get('network_id', NETWORKS['tenant'])
        port = {
            'id': fields.get('id', str(uuid.uuid4())),
            'network_id': network,
            'admin_state_up': True,
            'mac_address': 'fa:16:3e:00:00:01',
            'device_id': '',
            'device_owner': '',
            # Each network's one subnet has the network's id.
            'fixed_ips': [{'subnet_id': network, 'ip_address': '192.0.2.9'}],
            'binding:host_id': '',
            'binding:profile': {},
            'binding:vnic_type': 'baremetal',
            'revision_number': 0,
        }
        self._ports[port['id']] = port
        return self.update(port['id'], **fields)

    def update(self, port_id, **fields):
        port = self._ports[port_id]
        port.update(fields, revision_number=port['revision_number'] + 1)
        if 'binding:host_id' in fields:
            self._bound_at[port_id] = self._clock.seconds
            self._due.add(port_id)
        return self.port(port_id)

    def vlan(self, link):
        """The name of the network that a link is on, by the switch."""
        self._catch_up()
        return self._switches.vlan(link)

    def _catch_up(self):
        for port in self.ports(id=set(self._due), status=['ACTIVE']):
            self._due.discard(port['id'])
            self._switches.set(_links(port), port['network'])

    def port(self, port_id):
        return self._shown(self._ports[port_id])

    def _shown(self, port):
        port_id, network = port['id'], _NAMES[port['network_id']]
        fate = self._fates.get(port_id) or self.switch.get(
            port['mac_address'], self.switch.get(network, 0)
        )
        status, vif_type = 'DOWN', 'other'
        if not port['binding:host_id']:
            vif_type = 'unbound'
        elif fate == 'binding_failed':
            vif_type = fate
        elif fate == 'error':
            status = 'ERROR'
        elif fate in ('refused', 'stuck'):
            pass
        elif fate == 'lied':
            status = 'ACTIVE'
        elif self._clock.seconds >= self._bound_at.get(port_id, 0) + fate:
            status = 'ACTIVE' if port['admin_state_up'] else 'DOWN'
        found = {'status': status, 'binding:vif_type': vif_type}
        if vif_type == 'other':
            drivers = {'bound_drivers': {'0': self.driver}}
            found['binding:vif_details'] = drivers
        return port | found | {'network': network}

    def ports(self, **wanted):
        return [
            port
            for port in map(self._shown, list(self._ports.values()))
            if all(port.get(key) in values for key, values in wanted.items())
        ]

    def bound_to(self, node_uuid):
        return self.ports(**{'binding:host_id': [node_uuid]})

    def answer(self, method, path, query, body):
        _, kind, name, *_ = [*path.strip('/').split('/'), '', '']
        if not kind:
            link = {'rel': 'self', 'href': f'{URL}/v2.0/'}
            version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
            return 200, {'versions': [version]}
        self.requests.append((method, kind))
        self.on_request(method, kind)
        if self.down:
            return 503, {}
        self._catch_up()
        fault = next(
            (f for f in self.faults if (f.method, f.kind) == (method, kind)),
            None,
        )
        try:
            if fault is None or fault.after:
                answer = self._carry_out(method, kind, name, query, body)
        except Refusal as refusal:
            answer = refusal.answer
        if fault is None:
            return answer
        fault.times -= 1
        if not fault.times:
            self.faults.remove(fault)
        if fault.status is None:
            raise requests.ConnectionError('Connection reset by peer')
        return fault.status, {}

    def _carry_out(self, method, kind, name, query, body):
        if kind == 'agents':
            return 200, {'agents': [{'alive': bool(self.agent_alive())}]}
        if kind == 'subnets':
            ids = query.get('network_id') or query['id']
            return 200, {'subnets': list(map(self._subnet, ids))}
        if kind == 'routers':
            ids = self.routers.keys() & query['id']
            return 200, {
                kind: [{'id': i, 'status': self.routers[i]} for i in ids]
            }
        if kind == 'networks':
            network = {'id': name, 'segments': None, 'subnets': []}
            network['provider:physical_network'] = self.physnets.get(
                _NAMES[name]
            )
            return 200, {'network': network}
        if kind == 'network-ip-availabilities':
            subnet = {'total_ips': self.free_addresses, 'used_ips': 0}
            subnets = {'subnet_ip_availability': [subnet | {'ip_version': 4}]}
            return 200, {'network_ip_availability': subnets}
        if method == 'POST':
            return 201, {'port': self._post(body['port'])}
        if not name:
            query.pop('fields', None)
            return 200, {'ports': self.ports(**query)}
        if name not in self._ports:
            return 404, {}
        if method == 'DELETE':
            if self._ports[name].get('trunk_details'):
                raise Refusal(409, 'The port is the parent of a trunk.')
            # Even if it is not bound, as networking-baremetal does.
            self._unplug(self._ports.pop(name))
            return 204, None
        if method == 'PUT':
            self._put(name, body['port'])
        return 200, {'port': self.port(name)}

    def _subnet(self, id_):
        on = _NAMES[id_] not in self.without_dhcp
        return {'id': id_, 'ip_version': 4, 'enable_dhcp': on}

    def _post(self, fields):
        keys = 'network_id', 'mac_address'
        if self.ports(**{key: [fields.get(key)] for key in keys}):
            raise Refusal(409, 'The mac address is in use.')
        port_id = self.create(**fields)['id']
        if self._attempt(port_id) in _REFUSED:
            self._unplug(self._ports.pop(port_id))
            raise Refusal(500, 'update_port_postcommit failed.')
        deferred = self.routed and 'binding:host_id' not in fields
        return self.port(port_id) | {
            'ip_allocation': 'deferred' if deferred else 'immediate'
        }

    def _put(self, port_id, changes):
        before = self.port(port_id)
        if changes.get('mac_address', '') is None:
            changes = changes | {'mac_address': 'fa:16:3e:00:00:02'}
        keys = 'network_id', 'mac_address'
        after = {key: [(before | changes)[key]] for key in keys}
        if 'mac_address' in changes and any(
            port['id'] != port_id and port['mac_address'].startswith('52:')
            for port in self.ports(**after)
        ):
            raise Refusal(409, 'The mac address is in use.')
        new = any(
            changes.get(key, before[key]) != before[key]
            for key in ('binding:host_id', 'binding:profile')
        )
        if not new:
            changes = {k: v for k, v in changes.items() if 'binding:' not in k}
        self.update(port_id, **changes)
        if new and before['binding:vif_type'] == 'other':
            self._unplug(before)
        works = new or before['status'] != 'ACTIVE'
        if works and self._attempt(port_id) in _REFUSED and new:
            raise Refusal(500, 'update_port_postcommit failed.')

    def _attempt(self, port_id):
        """Have the switch work on a port that is bound to a link."""
        port = self._ports[port_id]
        network, fate = _NAMES[port['network_id']], None
        self._due.discard(port_id)
        if not (port['binding:host_id'] and port['binding:profile']):
            self._fates[port_id] = None
            return None
        self.binds[network] += 1
        fate = self.flaky[network].pop(0) if self.flaky[network] else None
        links, slow = _links(port), self._switches.plugs
        self._fates[port_id] = 'stuck'
        with self._switches.session(links) as admitted:
            fate = fate if admitted else 'refused'
            if fate is None and slow:

                def finish():
                    self._switches.set(links, network)
                    self._fates[port_id] = None

                return self._work(slow.pop(0), finish)
        self._fates[port_id] = fate
        if fate != 'lied':
            self._due.add(port_id)
        return fate

    def _unplug(self, port):
        """Reset the links of the old profile. Neutron hides a failure."""
        links, slow = _links(port), self._switches.unplugs
        with self._switches.session(links) as admitted:
            if links and admitted and slow:
                self._work(
                    slow.pop(0), lambda: self._switches.set(links, None)
                )
            elif admitted:
                self._switches.set(links, None)

    def _work(self, seconds, finish):
        """The switch finishes whether or not the caller waits for it."""
        self._clock.later(seconds, finish)
        timeout = getattr(self.caller, 'timeout', None) or math.inf
        self._clock.sleep(min(seconds, timeout, self.proxy_timeout))
        if timeout < min(seconds, self.proxy_timeout):
            raise requests.ReadTimeout('Read timed out.')
        if self.proxy_timeout < seconds:
            raise Refusal(self.proxy_status)


def _links(port):
    links = port['binding:profile'].get('local_link_information', ())
    return [link for link in links if link]

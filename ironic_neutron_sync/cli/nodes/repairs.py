"""Carry out one of ``audit``'s repairs, and keep what undoes it."""

from collections.abc import Collection, Mapping
import json
import logging
from typing import Any

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import repair_policy
from ironic_neutron_sync.cli.nodes import survey
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction

LOG = logging.getLogger(__name__)

_UNBOUND: Mapping[str, Any] = {neutron_api.HOST: '', 'binding:profile': {}}
# What a new port needs to take the place of a deleted one.
_CREATED_WITH = (
    'network_id',
    'project_id',
    'name',
    'description',
    'admin_state_up',
    'mac_address',
    'fixed_ips',
    'device_id',
    'device_owner',
    'port_security_enabled',
    'security_groups',
    'allowed_address_pairs',
    'extra_dhcp_opts',
    'binding:vnic_type',
    *_UNBOUND,
)
# The node is locked or gone, or the port is gone or of another revision.
_OVERTAKEN = (404, 409, 412)
_CHANGED = 'The node or the port has changed since the plan was made.'
_NOT_CHECKED = (
    ' The switch was not checked, and Neutron does not report a failed '
    'unplug: see that {} has left the VLAN.'
)
_RACED = (
    'The node has begun an operation meanwhile, whose switch port this may '
    'have reset. Check that it boots.'
)

_Json = Mapping[str, Any]


class PortRepair:
    """One repair. Its attributes always say what has been done so far."""

    def __init__(
        self,
        cloud: access.Cloud,
        finding: findings.Finding,
        boot_networks: Collection[str],
    ) -> None:
        self.result = 'skipped'
        self.detail = 'The run stopped before it came to this.'
        #: The request that takes the change back.
        self.undo = ''
        self._cloud = cloud
        self._door = door.CommandDoor(cloud.neutron.client)
        self._finding = finding
        self._boot_networks = boot_networks
        self._path = f'/ports/{finding.port}'

    def run(self) -> None:
        """Raise CommandError if the remaining repairs would fail too."""
        try:
            self._run()
        except ironic_api.UnknownNode:
            if not self.undo:
                self.detail = _CHANGED
        except client.RequestFailed as exc:
            self._refused(exc)

    def _run(self) -> None:
        finding, cloud = self._finding, self._cloud
        detach = finding.fix is repair_policy.Fix.DETACH
        before = {} if detach else self._read()
        if not (fleet := survey.again(cloud, finding, self._boot_networks)):
            self.detail = _CHANGED
            return
        node, detail = fleet.nodes[finding.uuid], finding.detail
        if detach:
            self._begin('')
            path = f'/nodes/{finding.uuid}/vifs/{finding.port}'
            cloud.ironic.request('DELETE', path)
        else:
            write, facts = repair_policy.removal(
                fleet, node, fleet.ports[finding.port], self._boot_networks
            )
            self._remove(write, facts, before)
            if write.resets:
                detail += _NOT_CHECKED.format(
                    explain.cabling(None, write.resets) or 'its link'
                )
        self.result, self.detail = 'fixed', detail
        if before.get(neutron_api.HOST) and not survey.at_rest_since(
            cloud, node
        ):
            self.detail = f'{detail} {_RACED}'
            LOG.warning('%s: %s', finding.node, _RACED)

    def _remove(
        self, write: policy.Write, facts: policy.Facts, before: _Json
    ) -> None:
        port = write.port
        if write.verb is policy.Verb.DELETE:
            self._begin(_undo('POST /v2.0/ports', before, _CREATED_WITH))
            self._door.send(write, facts)
            return
        keys = ['mac_address', *(_UNBOUND if port.host else ())]
        self._begin(_undo(f'PUT /v2.0{self._path}', before, keys))
        if port.host:
            self._door.send(write, facts, _UNBOUND)
            self.result = 'partial'
            self.detail = "The port is unbound, but may have the node's MAC."
            # Neutron changes the MAC only of a port that is unbound already.
            port = ports.Port.from_json(self._read())
        # Nova may have bound the port to its next node by now.
        if port.mac in facts.node.macs and not port.host:
            update = policy.Write(policy.Verb.UPDATE, port)
            self._door.send(update, facts, {'mac_address': None})

    def _begin(self, undo: str) -> None:
        self.result, self.undo = 'unknown', undo
        self.detail = 'The request was sent, and may have been carried out.'
        finding = self._finding
        # Log the undo before the change, in case the command is killed.
        LOG.warning(
            '%s: %s port %s. To undo: %s',
            finding.node,
            finding.fix,
            finding.port,
            undo or 'nothing, as the port is gone',
        )

    def _read(self) -> _Json:
        answer = self._cloud.neutron.client.request('GET', self._path)
        return dict(answer['port'])

    def _refused(self, error: client.RequestFailed) -> None:
        detach = self._finding.fix is repair_policy.Fix.DETACH
        service = 'Ironic' if detach else 'Neutron'
        said = f'{service} did not go through with it ({error}).'
        # After a driver's error Neutron answers 500, but keeps the change.
        untouched = error.status is not None and error.status < 500
        if self.result == 'partial' or (
            self.result == 'unknown' and not untouched
        ):
            self.detail = f'{self.detail} {said}'
        elif error.status in _OVERTAKEN:
            self.result, self.detail, self.undo = 'skipped', _CHANGED, ''
        else:
            self.result, self.detail, self.undo = 'failed', said, ''
        unbind = self._finding.fix is repair_policy.Fix.UNBIND
        if error.status == 403 and unbind:
            self.detail += ' By default, unbinding takes the service role.'
        if error.transient or error.status == 401:
            raise failures.CommandError(
                f'Stopped at port {self._finding.port}. {said} Run the same '
                'command again to finish.',
                failures.Exit.SERVICE,
            )


def _undo(request: str, port: _Json, keys: Collection[str]) -> str:
    body = {'port': {key: port[key] for key in keys if key in port}}
    # Redact each string, as a boot file's URL can hold a password. Redacting
    # the whole line could break the JSON.
    safe = json.loads(json.dumps(body), object_hook=_redacted)
    return f'{request} {json.dumps(safe)}'


def _redacted(fields: _Json) -> _Json:
    return {
        key: redaction.redact(value) if isinstance(value, str) else value
        for key, value in fields.items()
    }

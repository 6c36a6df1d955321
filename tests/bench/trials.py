"""Take one node through a whole operation, and say where the time went."""

import dataclasses
import datetime
import time

from ironic_neutron_sync.lab import journal
from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import shares

_TIMEOUT = 600


@dataclasses.dataclass(frozen=True)
class Kind:
    name: str
    operation: boots.Operation
    deploy_interface: str
    #: The provision state in which it ends.
    end: str
    #: The networks that it boots into.
    networks: tuple[str, ...]
    #: Changes of wiring that have to follow one another.
    sessions: int


#: The longest first.
KINDS = (
    Kind(
        'deploy',
        boots.DEPLOY,
        'direct',
        'active',
        ('provisioning', 'tenant'),
        sessions=3,
    ),
    Kind(
        'cleaning',
        boots.CLEANING,
        'direct',
        'available',
        ('cleaning',),
        sessions=2,
    ),
    Kind(
        'ramdisk deploy',
        boots.DEPLOY,
        'ramdisk',
        'active',
        ('tenant',),
        sessions=1,
    ),
)


class Trial:
    """Its stages are apart, so that many nodes can share each wait."""

    def __init__(
        self, lab: labs.Lab, kind: Kind, nics: int, interface: str
    ) -> None:
        self._lab = lab
        self._kind = kind
        self._wired = interface != 'noop'
        self._node = lab.enroll(
            nics,
            state='enroll',
            network_interface=interface,
            deploy_interface=kind.deploy_interface,
            automated_clean=kind.operation is boots.CLEANING,
        )
        lab.machine(self._node).journal_commands()
        self._node.provision('manage')

    def prepare(self) -> None:
        self._node.wait_for('manageable')
        if self._kind.operation is boots.DEPLOY:
            self._node.provision('provide')
            self._node.wait_for('available')
            if self._wired:
                self._node.attach_vifs()

    def start(self) -> None:
        """Not just after a power sync, whose pause would count as its own."""
        self._node.wait_until(
            lambda: not self._commands(time.time() - shares.BMC_PAUSE),
            'a pause at its BMC',
        )
        self._sent = boots.request(self._node, self._kind.operation)

    def await_end(self) -> None:
        node = self._node.wait_for(self._kind.end, timeout=_TIMEOUT)
        # Ironic's own record, as nobody may have been looking at the time.
        ended = datetime.datetime.fromisoformat(node.provision_updated_at)
        self._ended = ended.timestamp()

    def sample(self) -> figures.Samples:
        self._check_boots()
        total, records = self._ended - self._sent, self._records()
        commands, sessions = (
            [each.time - self._sent for each in records if each.kind == kind]
            for kind in ('ipmi', 'device')
        )
        session = self._lab.settings.switch_delay
        return {
            'kind': self._kind.name,
            'nics': len(self._node.nics),
            'seconds': total,
            'power_ons': [
                boot.time - self._sent
                for boot in self._lab.power_ons(self._node)
            ],
            **shares.divide(total, commands, sessions, session),
            'ipmi_commands': len(commands),
            'timeline': [
                f'{each.time - self._sent:.2f} {each.kind} {_describe(each)}'
                for each in records
            ],
        }

    def _commands(self, since: float) -> list[journal.LabRecord]:
        return self._lab.journal.records('ipmi', node=self._node, since=since)

    def _check_boots(self) -> None:
        """A time counts only for an operation that did all of its work."""
        found = self._lab.power_ons(self._node)
        wired = [
            [] if boot.early else [port['network'] for port in boot.ports]
            for boot in found
        ]
        nics = len(self._node.nics) if self._wired else 0
        if wired != [[network] * nics for network in self._kind.networks]:
            raise labs.LabError(
                f'A {self._kind.name} booted with these ports ready: {wired}. '
                f'{self._node.describe()}'
            )

    def _records(self) -> list[journal.LabRecord]:
        """With those requests to Neutron that name the node or its ports."""
        log = self._lab.journal
        ports = {each.port for each in log.records('port', node=self._node)}
        names = {self._node.id, *filter(None, ports)}
        kinds = 'ipmi', 'agent', 'device', 'port', 'request'
        return [
            each
            for each in log.records(*kinds, since=self._sent)
            if each.time <= self._ended
            and (
                each.node == self._node.id
                or each.data.get('link') in self._node.links
                or any(name in _url(each) for name in names)
            )
        ]


def _url(record: journal.LabRecord) -> str:
    return f'{record.data.get("path")}?{record.data.get("query")}'


def _describe(record: journal.LabRecord) -> str:
    if record.kind == 'request':
        return f'{record["method"]} {figures.duration(record["seconds"])}'
    keys = 'command', 'step', 'action', 'link', 'change', 'network', 'status'
    return ' '.join(filter(None, map(record.data.get, keys)))

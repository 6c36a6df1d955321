"""``explain``: read all that is known of one node."""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
import datetime
import functools

from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import link_findings
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_search
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import survey
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored


@dataclasses.dataclass(frozen=True)
class PortView:
    """A port that the node has, or had."""

    #: None if it was never created.
    id: str | None
    label: str
    nic: inventory.ApiNic | None = None
    need: rules.Need | None = None
    #: None for a custom step's resource: history does not record its kind.
    kind: kinds.Kind | None = kinds.Kind.PORT
    stake: rules.Stake | None = None


@dataclasses.dataclass
class NodeView:
    node: inventory.ApiNode
    nics: Sequence[inventory.ApiNic]
    history: last_hold.LastHold
    now: datetime.datetime
    wanted: node_ports.NeededPorts | None = None
    failure: last_hold.NodeFailure | None = None
    subjects: Sequence[PortView] = ()
    #: None if Neutron could not be read, and then ``outage`` says why.
    seen: Mapping[str, rules.Observation] | None = None
    described: Mapping[str, ports.Port] = dataclasses.field(
        default_factory=dict
    )
    outage: str | None = None
    #: What ``audit`` has against a node that is at rest.
    problems: Sequence[findings.Finding] = ()
    #: Its links that another node names too, and those that are unproven.
    doubts: Sequence[findings.Finding] = ()
    #: Set if the port or instance that was asked for has left the node.
    departure: node_search.Departure | None = None


def gather(
    cloud: access.Cloud, name: str, say: progress.Say = progress.quiet
) -> NodeView:
    match = node_search.find(cloud.ironic, name, say)
    node = match.node
    view = NodeView(
        node,
        cloud.ironic.nics([node])[node.uuid],
        last_hold.read(cloud.ironic, node),
        timeutils.utcnow(with_timezone=True),
        departure=match.departure,
    )
    # Ignore an unreadable Hold here. The diagnosis reports it.
    with contextlib.suppress(stored.Unreadable):
        view.wanted = node_ports.needed(node, view.nics)
    if node.failed:
        view.failure = last_hold.failure(node, view.history)
    view.subjects = _port_views(view)
    ids = [s.id for s in view.subjects if s.kind in (kinds.Kind.PORT, None)]
    try:
        view.described = cloud.neutron.described(
            id_ for id_ in ids if id_ and uuidutils.is_uuid_like(id_)
        )
        view.seen = cloud.neutron.observe_bound(
            node_ports.keys(node, view.nics)
        )
        if node.managed and not (node.locked or node.in_transition):
            view.problems = survey.problems(cloud.neutron, node, view.nics)
    except failures.CommandError as exc:
        view.outage = str(exc)
    try:
        _read_links(cloud, view)
    except failures.CommandError as exc:
        view.outage = view.outage or str(exc)
    return view


def _read_links(cloud: access.Cloud, view: NodeView) -> None:
    node, nics = view.node, view.nics
    # Ironic's API cannot be searched by link, so list every NIC.
    index = link_index.LinkIndex(cloud.ironic.every_nic())
    node_of = functools.cache(cloud.ironic.node_if_any)
    view.doubts = list(link_findings.shared(node, nics, index, node_of))

    def active_on(link: links.Link) -> set[str]:
        hosts = [nic.node for nic in index.naming(node.uuid, link)]
        if view.outage or not hosts:
            return set()
        found = cloud.neutron.matching(**{neutron_api.HOST: hosts})
        return port_index.active_on(link, found)

    unproven = link_findings.unproven(node, nics, active_on)
    view.doubts = [*view.doubts, *unproven]


def _port_views(view: NodeView) -> list[PortView]:
    """What the node needs; or else what it failed on; or else its VIFs."""
    wanted, failure = view.wanted, view.failure
    if wanted and wanted.ports:
        found = [
            PortView(p.port_id, p.label, need=p.need, kind=p.kind)
            for p in wanted.ports
        ]
    elif wanted and wanted.hold:
        planned = wanted.hold.bindings
        found = [PortView(b.port, b.label, need=b.need) for b in planned]
    elif failure and failure.hold:
        named = failure.hold.phase is needs.Phase.REQUESTED
        kind = None if named else kinds.Kind.PORT
        found = [
            PortView(p.id, p.label, kind=kind) for p in failure.hold.ports
        ]
    elif failure and failure.boot_ports:
        found = [PortView(p.id, p.label) for p in failure.boot_ports]
    else:
        return [
            PortView(vif, nic.label, nic)
            for nic in view.nics
            if (vif := nic.vifs.get(needs.Phase.TENANT))
        ]
    held = wanted.hold.bindings if wanted and wanted.hold else ()
    stakes = {(b.port, b.label): b.stake for b in held}
    return [
        dataclasses.replace(
            s, nic=_nic_of(view, s), stake=stakes.get((s.id, s.label))
        )
        for s in found
    ]


def _nic_of(view: NodeView, subject: PortView) -> inventory.ApiNic | None:
    # Match by label too: a deleted boot port is no longer on the NIC's record.
    for nic in view.nics:
        if subject.id in nic.vifs.values() or subject.label == nic.label:
            return nic
    return None

"""Unbind a batch of VIFs, bind them again, and wait until they are ACTIVE.

A command cannot lock a node. So each write follows a read of the port and then
of the node, and Neutron refuses it if the port has changed since. The node is
read again after a bind, which is undone if the VIF no longer belongs there.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import logging
import time
from typing import Any, TypeVar

from oslo_utils import timeutils
import tenacity

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import rewire_plan
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client

LOG = logging.getLogger(__name__)

#: Seconds for a port to become ACTIVE.
TIMEOUT = 600.0
#: Seconds for which an outage of Ironic or Neutron is ridden out.
PATIENCE = 120.0
#: The longest pause between two reads, or two tries.
PAUSE = 2.0

_PROFILE = 'binding:profile'
_FAILURES = (client.RequestFailed, failures.CommandError)
_SUBPORTS = (rules.Cause.SUBPORT_DOWN, rules.Cause.SUBPORT_ERROR)
_CHANGED = 'The node or its VIF has changed meanwhile'

_T = TypeVar('_T')
_Json = Mapping[str, Any]
_Links = Sequence[links.Link]


class _Overtaken(Exception):
    """The VIF no longer belongs on its NIC. The text says what was done."""


class Rewiring:
    """The work on one VIF. It keeps the VIF's result up to date."""

    def __init__(
        self,
        cloud: access.Cloud,
        sender: door.CommandDoor,
        vif: rewire_plan.Vif,
        switch: set[str],
    ) -> None:
        self.vif = vif
        #: A service failed, so the rest of the run would fail too.
        self.outage = False
        #: The port has been taken off its old links.
        self.moved_off = False
        self._cloud, self._door = cloud, sender
        #: The links of each bind that is left to try. Empty when it is over.
        self.tries = _tries(vif.nic.links, switch)
        self._failure = ''
        #: What to end on if no try works: the first bind that Neutron answered
        #: and left pending, or else the one without the likeliest culprit.
        self._taken: _Links = ()
        self._likeliest = self.tries[1]
        self._answered = False
        self._binding = _binding(cloud, vif)
        seen = cloud.neutron.observe([vif.port.id]).get(vif.port.id)
        self.wanted = rules.Expectation(
            vif.port.id,
            vif.host,
            skip=frozenset({rules.Cause.DISABLED}),
            # Some drivers never make a subport ACTIVE.
            subports=not (seen and seen.late_subports),
        )

    def unbind(self) -> None:
        vif = self.vif

        def attempt() -> None:
            if (port := self._port_if_ours()).host:
                vif.result, vif.detail = 'unknown', 'It may be unbound.'
                self._unbind(port, vif.new_mark())

        with self._outcome():
            patiently(attempt)
            self.moved_off = True

    def bind(self, say: progress.Say) -> None:
        def attempt() -> None:
            self._wait_for_late_request(say)
            port = self._port_if_ours()
            self.vif.result, self.vif.detail = 'unknown', 'It may be down.'
            self._answered = False
            try:
                self._bind(port)
                self._answered = True
            except client.RequestFailed as exc:
                # Otherwise the request may have worked, as a read will show.
                if not door.may_be_running(exc):
                    raise

        with self._outcome():
            try:
                patiently(attempt)
            except client.RequestFailed as exc:
                if exc.status != 500:
                    raise
                self._undo_if_overtaken(in_request=True)
                self._failed(f'Neutron refused the bind ({exc}).')
            else:
                self._undo_if_overtaken(in_request=True)

    def conclude(self, report: rules.PortReport) -> None:
        """Take the last read after a bind."""
        if report.state is rules.State.SKIPPED and report.observation:
            # Being disabled must not excuse a bind that failed.
            seen = dataclasses.replace(report.observation, admin_state_up=True)
            (enabled,) = rules.assess([self.wanted], {self.wanted.key: seen})
            report = enabled if enabled.state is rules.State.FAILED else report
        with self._outcome():
            self._undo_if_overtaken(in_request=False)
            if report.state in rules.GOOD or report.cause in _SUBPORTS:
                self._wired(report)
            else:
                # Its links may be set, and something else, such as DHCP, late.
                if self._answered and report.state is rules.State.PENDING:
                    self._taken = self._taken or self.tries[0]
                self._failed(node_ports.condition_and_advice(report))

    @property
    def is_bound(self) -> bool:
        """Whether a bind has been sent, and has yet to be judged."""
        return bool(self.tries) and self.vif.result == 'unknown'

    def _failed(self, why: str) -> None:
        self._failure = self._failure or why
        self.vif.result = 'failed'
        self.vif.detail = self._left_out() or self._failure
        tried, best = self.tries.pop(0), self._taken or self._likeliest
        if not self.tries and tried != best:
            self.tries = [best]

    def _left_out(self) -> str:
        missing = [x for x in self.vif.nic.links if x not in self.tries[0]]
        if not missing:
            return ''
        return (
            f'It is bound without {explain.cabling(None, missing)}. With the '
            f'whole bond: {self._failure}'
        )

    def _wired(self, report: rules.PortReport) -> None:
        vif, left_out = self.vif, self._left_out()
        notes = [left_out] if left_out else []
        if report.state is not rules.State.READY:
            notes.append(node_ports.condition(report))
        if vif.port.subports:
            notes.append(
                f'It is the parent of a trunk with {len(vif.port.subports)} '
                'subports, whose tagged VLANs were not checked on the switch.'
            )
        whole = not left_out and report.state in rules.GOOD
        vif.result = 'rewired' if whole else 'partial'
        vif.detail, self.tries = ' '.join(notes), []

    @contextlib.contextmanager
    def _outcome(self) -> Iterator[None]:
        """Keep a failure to this VIF, as the others still have to be bound."""
        try:
            yield
        except _Overtaken as exc:
            self.vif.result, self.vif.detail = 'changed', str(exc)
            self.tries = []
        except _FAILURES as exc:
            self.outage = _passing(exc)
            self.vif.result = 'unknown' if self.outage else 'failed'
            self.vif.detail = f'A request failed: {str(exc).rstrip(".")}.'
            self.tries = []

    def _port(self) -> ports.Port | None:
        id_ = self.vif.port.id
        return self._cloud.neutron.described([id_]).get(id_)

    def _port_if_ours(self) -> ports.Port:
        port = self._port()
        hosts = '', *self.vif.facts.node.hosts
        if port and port.host in hosts and self._belongs():
            return port
        raise _Overtaken(f'{_CHANGED}, so the port is left to Ironic.')

    def _belongs(self) -> bool:
        """Whether the node is still active, with the VIF on the same NIC."""
        vif, ironic = self.vif, self._cloud.ironic
        node = ironic.node_if_any(vif.node.uuid)
        if not (node and node.state == 'active'):
            return False
        return any(
            nic.uuid == vif.nic.uuid
            and nic.vifs.get(needs.Phase.TENANT) == vif.port.id
            for nic in ironic.nics([node])[node.uuid]
        )

    def _bind(self, port: ports.Port) -> None:
        to = self.tries[0]
        profile = {**self._binding[_PROFILE], 'local_link_information': to}
        change = {**self._binding, _PROFILE: profile}
        self._door.send(rewire_plan.bind(port, to), self.vif.facts, change)

    def _unbind(self, port: ports.Port, profile: _Json) -> None:
        change = {neutron_api.HOST: '', _PROFILE: profile}
        self._door.send(rewire_plan.unbind(port), self.vif.facts, change)

    def _wait_for_late_request(self, say: progress.Say) -> None:
        write = rewire_plan.bind(self.vif.port, self.tries[0])
        why = self._door.objection(write, self.vif.facts)
        if why and why.until:
            LOG.warning('%s waits, as %s.', self.vif.node.name, why.reason)
            say(f'waiting until {why.until:%H:%M:%S} UTC')
            now = timeutils.utcnow(with_timezone=True)
            time.sleep(max(0, (why.until - now).total_seconds()))

    def _undo_if_overtaken(self, in_request: bool) -> None:
        if patiently(self._belongs):
            return
        unbound = not patiently(self._port_as_we_bound_it)
        # Ironic's unplug may have reached the switch before our plug did. Only
        # the unbind of a bound port makes the driver unplug it once more.
        if unbound and in_request and not patiently(self._bind_if_free):
            raise _Overtaken(
                f'{_CHANGED}, and the bind could not be undone. The link may '
                "be on this port's network. Clean the node again or, if it "
                'runs a server, rewire it.'
            )
        patiently(self._release)
        raise _Overtaken(f'{_CHANGED}, so the bind was undone.')

    def _bind_if_free(self) -> bool:
        vif, neutron = self.vif, self._cloud.neutron
        node = self._cloud.ironic.node_if_any(vif.node.uuid)
        if node and node.locked:  # Ironic has yet to reset the port's MAC.
            raise client.RequestFailed(
                f'{vif.node.name} has changed and stays locked, so the bind '
                'was not undone'
            )
        port = self._port()
        others = filter(
            port_index.bare_metal,
            neutron.matching(**{neutron_api.HOST: vif.host}),
        )
        used = [x for p in others if p.id != vif.port.id for x in p.links]
        taken = any(links.among(link, used) for link in self.tries[0])
        if taken or not port or port.host:
            return False
        try:
            self._bind(port)
        except client.RequestFailed as exc:
            if exc.status != 500:  # Neutron keeps the binding even then.
                raise
        return True

    def _release(self) -> None:
        if port := self._port_as_we_bound_it():
            self._unbind(port, {})

    def _port_as_we_bound_it(self) -> ports.Port | None:
        """Ironic may have bound it since, to another NIC of the same node."""
        port = self._port()
        if port and port.host == self.vif.host.lower():
            ours = any(links.among(x, self.tries[0]) for x in port.links)
            return port if ours else None
        return None


def run(
    work: Sequence[Rewiring], cloud: access.Cloud, say: progress.Say
) -> None:
    while going := [each for each in work if each.tries]:
        say('unbinding')
        for each in going:
            each.unbind()
        say('binding')
        for each in going:
            if each.tries:
                each.bind(say)
        say('waiting for ACTIVE')
        if bound := [each for each in going if each.is_bound]:
            reports = _wait(cloud.neutron, [each.wanted for each in bound])
            for each, report in zip(bound, reports, strict=True):
                each.conclude(report)
    for each in work:
        if not each.moved_off:
            _doubt_successors(each.vif, [other.vif for other in work])


def _doubt_successors(
    stuck: rewire_plan.Vif, vifs: Sequence[rewire_plan.Vif]
) -> None:
    for vif in vifs:
        taken = any(links.among(x, stuck.old_links) for x in vif.nic.links)
        if taken and vif.result == 'rewired':
            vif.result = 'unknown'
            vif.detail = (
                f'It is ACTIVE, but port {stuck.port.id} of {stuck.node.name} '
                'could not be taken off its link first. Unbinding that port '
                'may reset the link.'
            )


def _wait(
    neutron: neutron_api.Neutron, wanted: Sequence[rules.Expectation]
) -> Sequence[rules.PortReport]:
    """Wait until each port is ready or has failed, whatever the others do."""

    def read() -> Sequence[rules.PortReport]:
        with contextlib.suppress(failures.CommandError):
            seen = neutron.observe(want.port_id for want in wanted)
            return rules.assess(wanted, seen)
        return rules.assess(wanted, None)

    return tenacity.Retrying(
        retry=tenacity.retry_if_result(
            lambda reports: rules.settled(reports) < len(reports)
        ),
        stop=tenacity.stop_after_delay(TIMEOUT),
        wait=tenacity.wait_exponential(0.1, max=PAUSE),
        retry_error_callback=lambda _: read(),
    )(read)


def patiently(attempt: Callable[[], _T]) -> _T:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_passing),
        stop=tenacity.stop_after_delay(PATIENCE)
        & tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(0.1, max=PAUSE),
        reraise=True,
    )(attempt)


def _passing(error: BaseException) -> bool:
    if isinstance(error, client.RequestFailed):
        return error.transient or error.status in (404, 412)
    return isinstance(error, failures.CommandError)


def _tries(whole: _Links, switch: set[str]) -> list[_Links]:
    """A bind stops at the first link that fails, so then leave some out.

    First without each switch, the named one before the others; then without
    each link. A single link just gets a second try.
    """
    suspects = sorted(whole, key=lambda x: not switch & links.switch_names(x))
    fewer = [
        [x for x in whole if explain.switch(x) != explain.switch(suspect)]
        for suspect in suspects
    ] + [[x for x in whole if x != suspect] for suspect in suspects]
    parts = [x for i, x in enumerate(fewer) if x and x not in fewer[:i]]
    return [whole, *parts] if parts else [whole, whole]


def _binding(cloud: access.Cloud, vif: rewire_plan.Vif) -> _Json:
    """What Ironic sends for a VIF, but for the links, the MAC and DHCP."""
    record = cloud.ironic.whole_nic(vif.nic)
    profile: dict[str, object] = {}
    if vif.nic.is_portgroup:
        profile['local_group_information'] = {
            'id': record['uuid'],
            'name': record['name'],
            'bond_mode': record['mode'],
            'bond_properties': {
                key if key.startswith('bond') else f'bond_{key}': value
                for key, value in (record['properties'] or {}).items()
            },
        }
    if physnet := record.get('physical_network'):
        profile['physical_network'] = physnet
    smart = vif.nic.smart_nic_host
    return {
        neutron_api.HOST: vif.host,
        'binding:vnic_type': 'smart-nic' if smart else 'baremetal',
        _PROFILE: profile,
    }

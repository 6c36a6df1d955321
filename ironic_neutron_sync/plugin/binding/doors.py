"""The one way for a conductor's write to reach a Neutron port.

The door gathers the facts, asks ``model/policy.py``, and sends what that
allows. Ironic's own code passes through it too, inside ``stock``.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent import futures
import contextlib
import dataclasses
import datetime
import functools
import math
import threading
from typing import Any, TypeVar
import urllib.parse

from ironic.common import exception
from oslo_config import cfg

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import stale
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import fanout
from ironic_neutron_sync.plugin.binding import link_records
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

_T = TypeVar('_T')
_Item = TypeVar('_Item')
_Json = Mapping[str, Any]

_HOST, _PROFILE = 'binding:host_id', 'binding:profile'
_RESETS = (policy.Verb.UNBIND, policy.Verb.DELETE)
# A proxy answers 502 at once if Neutron is down, or later if it gives up.
_QUICK_502 = 5.0
_LONGEST_WRITE = datetime.timedelta(seconds=policy.LONGEST_WRITE)


class NotSent(client.RequestFailed):
    """The policy objects to a write. If it only queues it, try again later."""

    def __init__(self, write: policy.Write, why: policy.Objection) -> None:
        subject = f'port {write.port.id}' if write.port.id else 'a port'
        super().__init__(
            f'the {write.verb} of {subject} was not sent, as {why.reason}',
            423,  # Any status shows that no request is left in doubt.
            transient=why.rule.queues,
        )
        self.rule, self.reason = why.rule, why.reason
        self.not_before = why.until


class Door:
    """For one hook of one node.

    Its methods raise RequestFailed, and may run on the threads of ``each``.

    :param attaching: the VIFs that are being attached to a running server.
    :param read_timeout: seconds for the plugin's own reads, if not the usual.
    """

    def __init__(
        self,
        conductor: process.Conductor,
        task: protocols.Task,
        phase: needs.Phase,
        attaching: Collection[str] = (),
        read_timeout: float | None = None,
    ) -> None:
        self.conductor, self.task, self.phase = conductor, task, phase
        self.retrier = retries.Retrier(conductor, task)
        self._read_timeout = read_timeout
        occupancy.mark(task)
        self._was_in_use = link_records.begin(conductor, task)
        self.facts = policy.Facts(
            node=nics.describe(task),
            instance=task.node.instance_uuid,
            occupancy=occupancy.of(task, phase),
            deployed=stored.DEPLOYED in task.node.driver_internal_info,
            attaching=attaching,
            guarded=conductor.settings.guard_links
            and conductor.mode_for(task.node) is holds.Mode.ENFORCE,
        )
        #: Guards ``_busy``, and what is written to the node's record.
        self._changed = threading.Condition()
        self._busy: list[links.Link] = []

    def find(self, query: _Json, as_stock: bool = False) -> list[ports.Port]:
        """The ports that match a filter."""
        found = self._api(as_stock).list(
            'ports', {**query, 'fields': ports.FIELDS}
        )
        return list(map(ports.Port.from_json, found))

    def network(self, phase: needs.Phase) -> str:
        """The UUID of one of the node's boot networks."""
        lookup = getattr(self.task.driver.network, f'get_{phase}_network_uuid')
        what = f'Looking the {phase} network up'
        return str(self.retrier.call(what, lambda: lookup(self.task)))

    def bound_ports(self) -> list[ports.Port]:
        node = self.facts.node
        macs = [nic.mac for nic in node.nics if nic.smart_nic_host]
        found = self.find({_HOST: node.uuid}) + self.find(
            {'mac_address': macs}
        )
        return list(
            {p.id: p for p in found if stale.bound_to(node, p)}.values()
        )

    def late(self) -> list[policy.Late]:
        """The node's requests that may still be running."""
        now = self.conductor.clock.now()
        known = stored.load_late(self.task.node.driver_internal_info)
        return [late for late in known if now < late.until]

    def follow_clock(self, step: datetime.timedelta) -> None:
        """Keep each late request on record for no less than its time."""
        known = stored.load_late(self.task.node.driver_internal_info)
        latest = self.conductor.clock.now() + _LONGEST_WRITE
        step = max(step, datetime.timedelta())
        moved = [
            dataclasses.replace(late, until=min(late.until + step, latest))
            for late in known
        ]
        self._record(add=moved, drop=known)

    def facts_for_links(self, wanted: Sequence[links.Link]) -> policy.Facts:
        """The facts, with who else names these links."""
        return dataclasses.replace(
            self.facts,
            claims=nics.claims(self.task, wanted),
            held=link_records.held(self.task.node),
        )

    def links_held_by(self, port: ports.Port) -> Sequence[links.Link]:
        """A node in use holds the links on which its own port is ACTIVE."""
        node = self.facts.node
        own = port.host in node.hosts and policy.on_record(port, node)
        active = self._was_in_use and own and port.status == 'ACTIVE'
        return port.links if active else ()

    def refusal(self, write: policy.Write) -> policy.Objection | None:
        """Ask the policy, and send nothing."""
        return policy.judge(write, self._facts_for(write))

    def create(self, body: _Json) -> dict[str, Any]:
        planned = ports.Port.from_json({**body, 'id': '', 'status': 'DOWN'})
        write = policy.Write(policy.Verb.CREATE, planned, as_stock=True)
        answer = self._send(write, self._request('POST', '/ports', body))
        return dict(answer['port'])

    def update(self, port_id: str, change: _Json) -> None:
        """Send our own bind or update."""
        send = self._request('PUT', _path(port_id), change)
        self._put(port_id, change, send, as_stock=False)

    def unbind(self, port_id: str) -> None:
        """Unbind a port that is to be bound again."""
        if (port := self._read(port_id)) and port.host:
            write = policy.Write(policy.Verb.UNBIND, port)
            self._change(write, {_HOST: ''})

    def release(self, port_id: str, as_stock: bool = False) -> None:
        """Unbind a port for good, and free the node's MAC."""
        port = self._read(port_id)
        if port and port.host:
            write = policy.Write(policy.Verb.UNBIND, port, as_stock=as_stock)
            self._change(write, {_HOST: '', _PROFILE: {}})
            port = self._read(port_id)
        # Reset the MAC only if the port is still unbound: Nova may have given
        # it to its next node.
        if port and not port.host and port.mac in self.facts.node.macs:
            write = policy.Write(policy.Verb.UPDATE, port, as_stock=as_stock)
            self._change(write, {'mac_address': None})

    def remove(self, write: policy.Write) -> None:
        """Carry out a ``policy.removal``."""
        if write.verb is not policy.Verb.DELETE:
            self.release(write.port.id, write.as_stock)
            return
        with _unless_gone():
            self._send(write, self._request('DELETE', _path(write.port.id)))
            return
        # A proxy can answer 404 too.
        if self._read(write.port.id):
            reason = 'HTTP 404, but the port is still there'
            raise client.RequestFailed(reason, 404, transient=True)

    def created_after_all(self, port: ports.Port) -> None:
        """The only unanswered create has made this port, and has ended."""
        self._record(
            drop=[
                late
                for late in self.late()
                if late.network == port.network and late.link in port.links
            ]
        )

    def stock(
        self,
        work: Callable[[], _T],
        *,
        tear_down: bool = False,
        waits: bool = False,
    ) -> _T:
        """Run Ironic's own code, with each of its updates judged.

        :param tear_down: note a refused update and go on, instead of raising.
        :param waits: let Ironic wait for the ports, as no Hold will.
        """
        noted: set[str] = set()

        def put(port_id: str, change: _Json, send: Callable[[], Any]) -> Any:
            try:
                return self._put(port_id, change, send, as_stock=True)
            except client.RequestFailed as exc:
                forbidden = isinstance(exc, NotSent) and not exc.transient
                if not (tear_down and forbidden):
                    raise exception.NetworkError(
                        f'Port {port_id} was not updated: {exc}'
                    ) from exc
                if port_id not in noted:
                    noted.add(port_id)
                    self.note_left(port_id, exc)
                return None

        wait = contextlib.nullcontext() if waits else patches.stock_wait_off()
        with wait, patches.port_updates_through(put):
            return work()

    def note_left(self, port: str, why: client.RequestFailed) -> None:
        telemetry.note(
            self.task.node,
            f'Port {port} is left as it is: {why}. Check the cabling before '
            'you unbind or delete it.',
        )

    def each(
        self,
        work: Callable[[_Item], _T],
        items: Sequence[_Item],
        links_of: Callable[[_Item], Sequence[links.Link]],
        *,
        stop_at_failure: bool = False,
    ) -> list[futures.Future[_T]]:
        """Work in turn on each switch, and on different ones side by side."""
        return fanout.each(
            self.task,
            work,
            items,
            links.lanes([links_of(item) for item in items]),
            self.conductor.settings.bind_concurrency,
            stop_at_failure,
        )

    def _api(self, as_stock: bool) -> client.Client:
        # Stock Ironic waits for a slow Neutron, so do not give up sooner.
        if as_stock:
            return self.conductor.neutron_for_writes()
        return self.conductor.neutron_for_reads(self._read_timeout)

    def _read(self, port_id: str, as_stock: bool = False) -> ports.Port | None:
        with _unless_gone():
            answer = self._api(as_stock).request('GET', _path(port_id))
            return ports.Port.from_json(answer['port'])
        return None

    def _put(
        self,
        port_id: str,
        change: _Json,
        send: Callable[[], _T],
        as_stock: bool,
    ) -> _T:
        if (port := self._read(port_id, as_stock)) is None:
            return send()  # For Neutron's own 404.
        write = policy.Write(policy.Verb.UPDATE, port, as_stock=as_stock)
        if change.get(_HOST):
            to = ports.links_in(change.get(_PROFILE, port.profile))
            write = dataclasses.replace(write, verb=policy.Verb.BIND, to=to)
        elif _HOST in change:
            write = dataclasses.replace(write, verb=policy.Verb.UNBIND)
        return self._send(write, send)

    def _change(self, write: policy.Write, change: _Json) -> None:
        """Update a port only if it still is as it was judged."""
        revision = write.port.revision
        headers = {'If-Match': f'revision_number={revision}'}
        send = self._request(
            'PUT',
            _path(write.port.id),
            change,
            {} if revision is None else headers,
        )
        try:
            with _unless_gone():
                self._send(write, send)
        except client.RequestFailed as exc:
            if exc.status != 412:
                raise
            reason = 'the port has changed since it was read'
            raise client.RequestFailed(reason, 412, transient=True) from None

    def _request(
        self,
        method: str,
        path: str,
        body: _Json | None = None,
        headers: _Json | None = None,
    ) -> Callable[[], _Json]:
        return functools.partial(
            self.conductor.neutron_for_writes().request,
            method,
            path,
            json=None if body is None else {'port': body},
            headers=dict(headers or {}),
            global_request_id=self.task.context.global_id,
            # The library's own retries would hide a timeout.
            **client.ONCE,
        )

    def _send(self, write: policy.Write, send: Callable[[], _T]) -> _T:
        clock = self.conductor.clock
        with self._turn(write):
            self._record_links(write)
            late = policy.unanswered(write, clock.now() + _LONGEST_WRITE)
            # Record our own reset first, in case the conductor dies in it.
            ahead = (
                late if write.verb in _RESETS and not write.as_stock else []
            )
            self._record(add=ahead)
            began = clock.monotonic()

            def settle(failure: client.RequestFailed | None) -> bool:
                given_up = _given_up(failure, clock.monotonic() - began)
                if failure:
                    failure.timed_out = given_up
                # A new entry covers an older one for the same change.
                changes = [(e.link, e.network) for e in late if given_up]
                old = [
                    e for e in self.late() if (e.link, e.network) in changes
                ]
                self._record(add=late if given_up else (), drop=old or ahead)
                return given_up

            try:
                answer = send()
            except Exception as exc:
                failure = failures.classify(exc).request
                if seams.failed_before_the_write(exc):
                    self._record(drop=ahead)
                    raise
                if not (settle(failure) and late and write.verb in _RESETS):
                    raise
                # Make the failure final: a repeat would succeed while the
                # switch is still at work.
                raise client.RequestFailed(
                    f'{failure}, so the switch may still be unplugging port '
                    f'{write.port.id}',
                    504,
                    transient=False,
                ) from exc
            settle(None)
            return answer

    @contextlib.contextmanager
    def _turn(self, write: policy.Write) -> Iterator[None]:
        """Wait until the switch is free, or raise NotSent."""
        facts = self._facts_for(write)
        with self._changed:
            while objection := policy.judge(
                write,
                dataclasses.replace(facts, late=self.late(), busy=self._busy),
            ):
                if objection.rule is not policy.Rule.BUSY:
                    raise NotSent(write, objection)
                self._changed.wait()
            self._busy += write.reaches
        try:
            yield
        finally:
            with self._changed:
                for link in write.reaches:
                    self._busy.remove(link)
                self._changed.notify_all()

    def _facts_for(self, write: policy.Write) -> policy.Facts:
        # Spare the database a search whose answer the policy would not use.
        mine = self.facts.node.links
        if self.facts.guarded:
            held = link_records.held(self.task.node)
            held += self.links_held_by(write.port)
            mine = [link for link in mine if links.among(link, held)]
        facts = self.facts_for_links(
            [
                link
                for link in write.reaches
                if not (write.as_stock and links.among(link, mine))
            ]
        )
        running = facts.occupancy is policy.Occupancy.RUNNING
        needs_bound = running and write.verb in _RESETS and not write.as_stock
        return dataclasses.replace(
            facts,
            held=[*facts.held, *self.links_held_by(write.port)],
            bound=self.bound_ports() if needs_bound else (),
        )

    def _record_links(self, write: policy.Write) -> None:
        """Save what Neutron's record will not show after this write."""
        if self.task.shared or write.verb is policy.Verb.UPDATE:
            return
        node, port = self.task.node, write.port
        boot = write.verb in (policy.Verb.CREATE, policy.Verb.DELETE) or any(
            phase.is_boot and port.id == port_id
            for nic in self.facts.node.nics
            for phase, port_id in nic.vifs.items()
        )
        with self._changed:
            changed = link_records.hold(node, self.links_held_by(port))
            changed |= link_records.add_tenant_links(
                self.conductor,
                node,
                self.facts.node,
                [] if boot else write.reaches,
            )
            if changed:
                node.save()

    def _record(
        self, add: Sequence[policy.Late] = (), drop: Sequence[policy.Late] = ()
    ) -> None:
        """Keep late requests in the node's record, for its next operation."""
        node = self.task.node
        with self._changed:
            kept = self.late()
            for own in drop:
                with contextlib.suppress(ValueError):  # It has expired.
                    kept.remove(own)
            if not self.task.shared and link_records.store(
                node, stored.LATE, [*kept, *add]
            ):
                node.save()


def _given_up(failure: client.RequestFailed | None, seconds: float) -> bool:
    """Whether somebody stopped waiting for a request that may still run."""
    options = cfg.CONF.neutron
    # Ironic's own client repeats a request that timed out, and does not say.
    if options.connect_retries and seconds >= (options.timeout or math.inf):
        return True
    return failure is not None and (
        failure.timed_out or (failure.status == 502 and seconds > _QUICK_502)
    )


def _path(port_id: str) -> str:
    return f'/ports/{urllib.parse.quote(port_id, safe="")}'


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise

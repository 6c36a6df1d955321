"""Delete or unbind ports that no boot is going to use."""

from collections.abc import Callable, Collection, Iterable, Iterator
import contextlib
import functools
import itertools
import operator
import threading
from typing import Any

import tenacity

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import fanout
from ironic_neutron_sync.plugin.binding import patience as patiences
from ironic_neutron_sync.plugin.binding import switches
from ironic_neutron_sync.plugin.compat import protocols

_STRAY_PAUSE = 0.5
_QUICK_READ = 2.0
CLEAN_UP_TIMEOUT = 30.0


def recorded(task: protocols.Task, phase: needs.Phase) -> list[str]:
    """The ids of the ports that the node has for a phase."""
    found = (nic.internal_info.get(phase.vif_key) for nic in task.ports)
    return [port_id for port_id in found if port_id]


def discard(
    conductor: conductors.Conductor, task: protocols.Task, phase: needs.Phase
) -> None:
    """Remove the ports of a boot that will not happen, if Neutron lets us."""
    port_ids = recorded(task, phase)
    if delete_all(conductor, task, port_ids):
        strike_off(task, port_ids)


def delete_ahead(
    conductor: conductors.Conductor, task: protocols.Task, port_ids: list[str]
) -> None:
    """Delete boot ports on all switches at once, ahead of Ironic's loop.

    A switch driver may unplug each inside its request. Failures are left to
    Ironic's own removal, which follows and finds whatever remains.
    """
    batches = _by_switch(task, port_ids)
    if (
        min(len(batches), conductor.settings.bind_concurrency) > 1
        # A clean-up must not wait for a hung Neutron twice.
        and patiences.Patience(conductor, task).granted
        # Ironic has to wait for their agents first.
        and not any(map(nics.smart_nic_host, task.ports))
    ):
        api = conductor.neutron_for_writes()
        if left := _delete_batches(conductor, task, api, batches):
            telemetry.note(
                task.node,
                f'Deleting port {explain.listing(left)} failed. Trying again.',
            )


def unbind_vifs(
    conductor: conductors.Conductor,
    task: protocols.Task,
    stock_unbind: Callable[[protocols.Task], object],
) -> None:
    """Run Ironic's own unbinding on all switches at once."""
    patience = patiences.Patience(conductor, task)
    failed = threading.Event()

    def unbind(view: protocols.Task) -> None:
        # As in Ironic's loop, none begins after a failure, so that a hung
        # Neutron holds an undeploy up for one request only.
        if failed.is_set():
            return
        try:
            work = functools.partial(stock_unbind, view)
            patience.call("Unbinding the tenant's ports", work)
        except Exception:
            failed.set()
            raise

    views = switches.split(task)
    at_once = conductor.settings.bind_concurrency
    if min(len(views), at_once) <= 1:
        unbind(task)
        return
    for outcome in fanout.each(task, unbind, views, at_once):
        outcome.result()


def strike_off(task: protocols.Task, port_ids: Collection[str]) -> None:
    """Take ports that are no longer the node's off the NICs' records."""
    keys = [phase.vif_key for phase in needs.STATES]
    for nic in task.ports:
        info = {
            key: value
            for key, value in nic.internal_info.items()
            if key not in keys or value not in port_ids
        }
        if info != nic.internal_info:
            nic.internal_info = info
            nic.save()


def made_by(api: client.Client, body: dict[str, Any]) -> list[dict[str, Any]]:
    """The port that a request to create one has made, if it has."""
    keys = 'network_id', 'mac_address', 'device_id', 'device_owner'
    return api.list('ports', {key: body[key] for key in keys})


def delete_stray(
    conductor: conductors.Conductor, body: dict[str, Any], window: float
) -> None:
    """Remove the port that a failed request made, or makes after all."""
    api = conductor.neutron(CLEAN_UP_TIMEOUT)
    clock = conductor.clock
    give_up = clock.monotonic() + window

    def deleted() -> bool:
        with contextlib.suppress(client.RequestFailed):
            for port in made_by(api, body):
                delete(api, port['id'])
                return True
        return False

    tenacity.Retrying(
        retry=tenacity.retry_if_result(operator.not_),
        stop=lambda _: clock.monotonic() >= give_up or conductor.stopping,
        wait=tenacity.wait_fixed(_STRAY_PAUSE),
        sleep=lambda seconds: clock.wait(threading.Event(), seconds),
        retry_error_callback=lambda _: None,
    )(deleted)


def delete_all(
    conductor: conductors.Conductor,
    task: protocols.Task,
    port_ids: Iterable[str],
) -> bool:
    batches = _by_switch(task, port_ids)
    longest = max(batches, key=len, default=[])
    api = conductor.neutron(CLEAN_UP_TIMEOUT)
    # A slow switch has to finish with one port before it is given the next.
    if len(longest) > 1 and _answers(conductor, longest[0]):
        api = conductor.neutron_for_writes()
    left = _delete_batches(conductor, task, api, batches)
    if left:
        telemetry.note(
            task.node,
            f'Neutron did not delete port {explain.listing(left)}. The next '
            'operation on this node tries again.',
        )
    return not left


def _by_switch(
    task: protocols.Task, port_ids: Iterable[str]
) -> list[list[str]]:
    """Batches with no switch in common; one, if a port is not on record."""
    ids = list(port_ids)
    batches = [
        [id_ for p in needs.STATES for id_ in recorded(view, p) if id_ in ids]
        for view in switches.split(task)
    ]
    if sorted(itertools.chain(*batches)) != sorted(ids):
        batches = [ids]
    return [batch for batch in batches if batch]


def _delete_batches(
    conductor: conductors.Conductor,
    task: protocols.Task,
    api: client.Client,
    batches: list[list[str]],
) -> list[str]:
    """Return the ports that are left, each with the reason."""

    def in_turn(batch: list[str]) -> Iterator[str]:
        for done, port_id in enumerate(batch, 1):
            try:
                delete(api, port_id)
            except client.RequestFailed as exc:
                yield f'{port_id} ({exc})'
                # Neutron is hung, or the switch is still at work on that one.
                if exc.status in (None, 504):
                    yield from (f'{id_} (not tried)' for id_ in batch[done:])
                    return

    at_once = conductor.settings.bind_concurrency
    outcomes = fanout.each(task, lambda b: list(in_turn(b)), batches, at_once)
    return [text for outcome in outcomes for text in outcome.result()]


def _answers(conductor: conductors.Conductor, port_id: str) -> bool:
    try:
        conductor.neutron(_QUICK_READ).request('GET', f'/ports/{port_id}')
    except client.RequestFailed as exc:
        return exc.status is not None
    return True


def delete(api: client.Client, port_id: str) -> None:
    with _unless_gone():
        api.request('DELETE', f'/ports/{port_id}')


def release(api: client.Client, port_id: str, host: str) -> None:
    """Unbind a port from a host, and then free its MAC.

    Nova may be moving the port to another node at this very moment, so each
    change holds only for the port as it has just been read.
    """
    path = f'/ports/{port_id}'
    steps: list[tuple[str, dict[str, Any]]] = [
        (host, {'binding:host_id': '', 'binding:profile': {}}),
        ('', {'mac_address': None}),
    ]
    with _unless_gone():
        for expected, change in steps:
            port = api.request('GET', path)['port']
            if (port.get('binding:host_id') or '') != expected:
                continue
            headers = {}
            if 'revision_number' in port:
                revision = port['revision_number']
                headers['If-Match'] = f'revision_number={revision}'
            try:
                api.request(
                    'PUT', path, json={'port': change}, headers=headers
                )
            except client.RequestFailed as exc:
                if exc.status != 412:
                    raise
                reason = 'the port has changed since it was read'
                raise client.RequestFailed(
                    reason, 412, transient=True
                ) from None


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise

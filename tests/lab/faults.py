"""Orders that make Neutron's API and its notifier misbehave."""

import contextlib
import dataclasses
import pathlib
import uuid

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.services import control

PORTS = '/v2.0/ports'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fault:
    """What happens to the requests that match. The lab's own never do."""

    #: Answer with this status instead of serving the request.
    status: int | None = None
    #: Accept the request and leave it unanswered until the fault ends.
    hang: bool = False
    #: Close the connection instead of serving the request.
    drop: bool = False
    #: With status, hang or drop: carry the request out first, so that only
    #: its answer is lost.
    served: bool = False
    #: Leave the request waiting until the fault ends, then serve it.
    stall: bool = False
    #: Serve the request, then hold back the answer for this many seconds.
    delay: float = 0.0

    method: str | None = None
    #: The start of the path, and a part of the User-Agent.
    path: str = '/'
    user_agent: str = ''
    #: A part of the body, such as 'local_link_information' for a bind.
    body: str = ''
    #: A part of the query string.
    query: str = ''
    #: The share of the requests that match, drawn from the seed.
    rate: float = 1.0
    seed: int = 0
    #: Let this many matching requests through first.
    skip: int = 0
    #: End after this many.
    times: int | None = None


class Faults(labs.Component):
    """Each fault lasts until clear(), or to the end of a with block."""

    def prepare(self, lab: labs.Lab) -> None:
        lab.neutron_server = 'tests.lab.in_neutron.server'
        self._requests = request_orders(lab.site.root)
        self._events = event_orders(lab.site.root)

    def add(self, fault: Fault) -> contextlib.ExitStack:
        return _order(self._requests, fault=dataclasses.asdict(fault))

    def fail_port_reads(self, status: int = 503) -> contextlib.ExitStack:
        return self.add(Fault(status=status, method='GET', path=PORTS))

    def delay_port_posts(self, seconds: float) -> contextlib.ExitStack:
        return self.add(Fault(delay=seconds, method='POST', path=PORTS))

    def drop_requests(
        self, method: str, times: int | None = 1, *, body: str = ''
    ) -> contextlib.ExitStack:
        """Hang up on requests for ports, and do nothing."""
        return self.add(
            Fault(drop=True, method=method, path=PORTS, times=times, body=body)
        )

    def lose_answers(
        self, method: str, times: int | None = 1, *, body: str = ''
    ) -> contextlib.ExitStack:
        """Carry out requests for ports, then hang up."""
        lost = Fault(drop=True, served=True, method=method, path=PORTS)
        return self.add(dataclasses.replace(lost, times=times, body=body))

    def drop_events(self) -> contextlib.ExitStack:
        return _order(self._events, drop=True)

    def delay_events(self, seconds: float) -> contextlib.ExitStack:
        return _order(self._events, delay=seconds)

    def clear(self) -> None:
        self._requests.clear()
        self._events.clear()


def request_orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'request-faults')


def event_orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'event-faults')


def _order(orders: control.Orders, **order: object) -> contextlib.ExitStack:
    order['id'] = uuid.uuid4().hex
    orders.add(order)
    undo = contextlib.ExitStack()
    undo.callback(orders.remove, order)
    return undo

"""Say what kind of failure an error is. Nothing else in the plugin does."""

import dataclasses
import enum

from ironic.common import exception

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction


class FailureKind(enum.Enum):
    #: Neutron is away or busy. The same request may work later.
    OUTAGE = enum.auto()
    #: The door holds the request back until an earlier one must be over.
    HELD_BACK = enum.auto()
    #: HTTP 500, which is Neutron's answer when a switch fails it.
    SWITCH_FAILED = enum.auto()
    #: Neutron, Ironic or the door has refused, and would do so again.
    REFUSED = enum.auto()
    #: A programming error.
    BUG = enum.auto()


@dataclasses.dataclass(frozen=True)
class Classified:
    kind: FailureKind
    #: Safe for a log line or an error.
    text: str
    #: The failed request, if one is the cause.
    request: client.RequestFailed | None = None

    @property
    def passes(self) -> bool:
        """Whether waiting alone can cure it."""
        return self.kind in (FailureKind.OUTAGE, FailureKind.HELD_BACK)

    @property
    def mendable(self) -> bool:
        """Whether a parked node can wait it out, if a bind failed so."""
        return self.kind in (FailureKind.SWITCH_FAILED, FailureKind.HELD_BACK)


def classify(error: BaseException) -> Classified:
    request = _request_behind(error)
    text = explain.plain(redaction.redact(str(request or error)), 300)
    if request is None:
        if isinstance(error, exception.IronicException):
            return Classified(FailureKind.REFUSED, text)
        name = type(error).__name__
        text = f'internal error, see the conductor log: {name}: {text}'
        return Classified(FailureKind.BUG, text)
    if request.not_before:
        kind = FailureKind.HELD_BACK
    elif request.transient:
        kind = FailureKind.OUTAGE
    elif request.status == 500:
        kind = FailureKind.SWITCH_FAILED
    else:
        kind = FailureKind.REFUSED
    return Classified(kind, text, request)


def _request_behind(exc: BaseException | None) -> client.RequestFailed | None:
    """Ironic keeps only the text when it turns an SDK error into its own.

    The SDK's is then its context. Any other error's context is merely what
    was being handled when it struck.
    """
    while exc is not None:
        if request := client.failure_of(exc):
            return request
        converted = isinstance(exc, exception.IronicException)
        exc = exc.__cause__ or (exc.__context__ if converted else None)
    return None

"""Word a failure for the tenant, who must learn nothing of the fabric.

Nova cuts an instance's fault at 255 characters. After its own and Ironic's
prefixes 75 are left, but in the switch to the tenant's network only 32. So a
text is "what happened; what to do", and its first half can stand alone. It
has no full stop, as Ironic may add one.
"""

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules

_ASK = 'ask the operator to see node history'

NOT_SET_UP = f'Network set-up failed; {_ASK}'
INTERRUPTED = 'The network wait was cut short; try again'
NO_ANSWER = 'Networking is unavailable; try again later'
NO_BOOT = f'The server did not boot; {_ASK}'
SILENT = f'The server stopped answering; {_ASK}'
STILL_ATTACHED = 'The port failed but is still attached; detach it later'

_FAILED = f'did not connect; {_ASK}'
_CONDITIONS: dict[rules.Cause | None, str] = {
    rules.Cause.NOT_YET: f'timed out; {_ASK}',
    rules.Cause.DELETED: 'was deleted',
    rules.Cause.OTHER_HOST: 'lost its binding; see if another server uses it',
    rules.Cause.DISABLED: 'is disabled; enable it and try again',
}
# Enough of an id to tell one instance's ports apart.
_ID_LENGTH = 8


def of_wait(error: errors.WaitError, phase: needs.Phase) -> str:
    """What the tenant is told of a wait that failed."""
    if isinstance(error, errors.NotAuthorized):
        return NOT_SET_UP
    if isinstance(error, errors.NeutronUnavailable):
        return NO_ANSWER
    port = explain.culprits(error.report)[0]
    # On ``flat`` the tenant's own port serves the other phases too, and only
    # such a port is ever disabled.
    is_port = port.expectation.kind is kinds.Kind.PORT
    disabled = is_port and port.cause is rules.Cause.DISABLED
    if phase is needs.Phase.TENANT or disabled:
        name = port.expectation.port_id[:_ID_LENGTH]
        return f'Port {name} {_CONDITIONS.get(port.cause, _FAILED)}'
    late = port.cause is rules.Cause.NOT_YET
    return f'The {phase} network {"timed out" if late else "failed"}; {_ASK}'


def what_happened(text: str) -> str:
    return text.partition(';')[0]

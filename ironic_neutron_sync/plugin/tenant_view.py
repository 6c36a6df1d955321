"""Keep the operator's facts out of the errors of a node with an instance.

Nova shows ``last_error`` to the tenant. So there the whole text, with its
switches, hosts and URLs, goes to node history and the log, and Ironic is given
one of ``model/tenant_text.py`` in its place.
"""

from collections.abc import Callable, Iterator
import contextlib
import functools
import logging
from typing import Concatenate, ParamSpec, TypeVar

from ironic.common import exception
from ironic.common import states

from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

_P = ParamSpec('_P')
_S = TypeVar('_S')
_T = TypeVar('_T')

# A keyword of the error, as a class of our own would not survive the RPC.
_WORDED = 'worded_for_its_reader'
# Ironic puts 156 characters in front of this step's errors.
_WORDY_STEP = 'switch_to_tenant_network'


def text(node: protocols.IronicNode, whole: str, short: str) -> str:
    """The one of two wordings that may go into ``last_error``."""
    if whole == short or not _has_tenant(node):
        return whole
    telemetry.note(node, whole, logging.ERROR)
    if (node.deploy_step or {}).get('step') == _WORDY_STEP:
        return tenant_text.what_happened(short)
    return short


def error(
    kind: Callable[..., Exception],
    node: protocols.IronicNode,
    whole: str,
    short: str,
) -> Exception:
    """One of Ironic's errors with that text, which ``guard`` leaves alone."""
    return kind(text(node, whole, short), **{_WORDED: True})


@contextlib.contextmanager
def guard(task: protocols.Task, *kinds: type[Exception]) -> Iterator[None]:
    """Reword what went wrong with Neutron, and any error of these kinds."""
    try:
        yield
    except Exception as exc:
        failure = seams.neutron_failure(exc)
        kind: type[Exception] | None = None
        if isinstance(exc, (exception.NetworkError, *kinds)):
            kind = type(exc)
        elif failure and not isinstance(exc, exception.IronicException):
            kind = exception.NetworkError
        if (
            kind is None
            or _WORDED in getattr(exc, 'kwargs', ())
            # An operator's request that only looks, such as a validation.
            or task.shared
            or not _has_tenant(task.node)
        ):
            raise
        down = failure and failure.transient
        short = tenant_text.NO_ANSWER if down else tenant_text.NOT_SET_UP
        raise error(kind, task.node, str(exc), short) from None


def guarded(
    hook: Callable[Concatenate[_S, protocols.Task, _P], _T],
) -> Callable[Concatenate[_S, protocols.Task, _P], _T]:
    """Guard a network interface's method, a bad setting's error included."""

    @functools.wraps(hook)
    def wrapper(
        self: _S, task: protocols.Task, /, *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        with guard(task, exception.InvalidParameterValue):
            return hook(self, task, *args, **kwargs)

    return wrapper


def _has_tenant(node: protocols.IronicNode) -> bool:
    # An undeploy takes the instance off the node even if it fails.
    return bool(node.instance_uuid) and node.provision_state != states.DELETING

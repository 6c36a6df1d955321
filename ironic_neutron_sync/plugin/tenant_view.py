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

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols

_P = ParamSpec('_P')
_S = TypeVar('_S')
_T = TypeVar('_T')

# Marks an error that is worded already. It is a keyword, as a class of our own
# would not survive the RPC.
_WORDED = 'worded_for_its_reader'
# Ironic puts 156 characters in front of this step's errors.
_WORDY_STEP = 'switch_to_tenant_network'


def wording(node: protocols.IronicNode, whole: str, short: str) -> str:
    """The one of two wordings that may go into ``last_error``."""
    if whole == short or not _has_tenant(node):
        return whole
    if (node.deploy_step or {}).get('step') == _WORDY_STEP:
        return tenant_text.what_happened(short)
    return short


def text(node: protocols.IronicNode, whole: str, short: str) -> str:
    """The same, and put the whole text into history if it is withheld."""
    if (chosen := wording(node, whole, short)) != whole:
        telemetry.note(node, whole, logging.ERROR)
    return chosen


def hold_error(
    node: protocols.IronicNode, failure: errors.HoldFailure
) -> Exception:
    # Ironic adds a full stop of its own to the error of a step.
    whole = failure.text.removesuffix('.')
    return error(exception.NetworkError, node, whole, failure.short)


def error(
    kind: Callable[..., Exception],
    node: protocols.IronicNode,
    whole: str,
    short: str,
) -> Exception:
    """One of Ironic's errors with that text, which ``guard`` leaves alone."""
    return kind(text(node, whole, short), **{_WORDED: True})


def short_text(task: protocols.Task, exc: Exception) -> str | None:
    """What a tenant reads in place of a hook's error, if it is reworded."""
    failure = failures.classify(exc)
    ours = (exception.NetworkError, exception.InvalidParameterValue)
    foreign = not isinstance(exc, exception.IronicException)
    if (
        not (isinstance(exc, ours) or (foreign and failure.request))
        or _WORDED in getattr(exc, 'kwargs', ())
        # An operator's request that only looks, such as a validation.
        or task.shared
        or not _has_tenant(task.node)
    ):
        return None
    return tenant_text.NO_ANSWER if failure.passes else tenant_text.NOT_SET_UP


@contextlib.contextmanager
def guard(task: protocols.Task, *spared: type[Exception]) -> Iterator[None]:
    """Reword bad settings, and what went wrong with Neutron."""
    try:
        yield
    except spared:
        raise
    except Exception as exc:
        if (short := short_text(task, exc)) is None:
            raise
        known = isinstance(exc, exception.IronicException)
        kind = type(exc) if known else exception.NetworkError
        raise error(kind, task.node, str(exc), short) from None


def guarded(
    hook: Callable[Concatenate[_S, protocols.Task, _P], _T],
) -> Callable[Concatenate[_S, protocols.Task, _P], _T]:
    """Guard a network interface's method."""

    @functools.wraps(hook)
    def wrapper(
        self: _S, task: protocols.Task, /, *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        with guard(task):
            return hook(self, task, *args, **kwargs)

    return wrapper


def _has_tenant(node: protocols.IronicNode) -> bool:
    # An undeploy takes the instance off the node even if it fails.
    return bool(node.instance_uuid) and node.provision_state != states.DELETING

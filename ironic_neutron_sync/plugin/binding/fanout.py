"""Work on a node's ports side by side."""

from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from typing import TypeVar

from oslo_log import log

from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_Item = TypeVar('_Item')
_Result = TypeVar('_Result')


def each(
    task: protocols.Task,
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    lanes: Sequence[Sequence[int]],
    limit: int,
    stop_at_failure: bool,
) -> list[futures.Future[_Result]]:
    """Run ``work`` on every item, ``limit`` lanes at a time, and await all.

    ``work`` must not load Ironic's objects; they are not thread-safe.

    :param lanes: lists of indexes, each of which is worked on in turn.
    :param stop_at_failure: items that have not begun get the first error.
    """
    outcomes = [futures.Future[_Result]() for _ in items]
    errors: list[Exception] = []

    def run(lane: Iterable[int]) -> None:
        task.context.ensure_thread_contain_context()
        for index in lane:
            if errors and stop_at_failure:
                outcomes[index].set_exception(errors[0])
                continue
            try:
                outcomes[index].set_result(work(items[index]))
            except Exception as exc:
                # The caller may go on without this item, and hide the error.
                if failures.classify(exc).kind is failures.FailureKind.BUG:
                    LOG.exception('Node %s: internal error.', task.node.uuid)
                errors.append(exc)
                outcomes[index].set_exception(exc)

    if min(len(lanes), limit) <= 1:
        run(range(len(items)))
    else:
        # Not futurist's pool, whose idle threads take a second to end.
        with futures.ThreadPoolExecutor(max_workers=limit) as pool:
            list(pool.map(run, lanes))
    return outcomes

"""Work on a node's ports side by side."""

from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, TypeVar

from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams

_Item = TypeVar('_Item')
_Result = TypeVar('_Result')


def each(
    task: Any, work: Callable[[_Item], _Result], items: Sequence[_Item]
) -> list[futures.Future[_Result]]:
    """Run ``work`` on every item, and return once all have ended.

    ``work`` must not save or load Ironic's objects; they are not thread-safe.
    """

    def run(item: _Item) -> _Result:
        task.context.ensure_thread_contain_context()
        with seams.stock_wait_off():
            return work(item)

    limit = runtime.settings().bind_concurrency
    # Not futurist's pool, whose idle threads take a second to end.
    with futures.ThreadPoolExecutor(max_workers=limit) as pool:
        return [pool.submit(run, item) for item in items]

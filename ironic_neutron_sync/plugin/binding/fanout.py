"""Work on a node's ports side by side."""

from collections.abc import Callable, Sequence
from concurrent import futures
from typing import TypeVar

from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols

_Item = TypeVar('_Item')
_Result = TypeVar('_Result')


def each(
    task: protocols.Task,
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    limit: int,
) -> list[futures.Future[_Result]]:
    """Run ``work`` on every item, ``limit`` at a time, and await them all.

    ``work`` must not save or load Ironic's objects; they are not thread-safe.
    """

    def run(item: _Item) -> _Result:
        task.context.ensure_thread_contain_context()
        with patches.stock_wait_off():
            return work(item)

    # Not futurist's pool, whose idle threads take a second to end.
    with futures.ThreadPoolExecutor(max_workers=limit) as pool:
        return [pool.submit(run, item) for item in items]

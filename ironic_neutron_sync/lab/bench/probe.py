"""A WSGI middleware that reports on the conductor whose process it shares."""

import json
import threading
import time
from typing import Any

from ironic.common import context
from ironic.common import rpc
import sqlalchemy

_NOT_QUERIES = ('BEGIN', 'SELECT 1', 'PRAGMA')


class _Thread(threading.local):
    serving = False


_API = _Thread()


class Probe:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._statements: list[float] = []
        sqlalchemy.event.listen(
            sqlalchemy.Engine, 'after_cursor_execute', self._count
        )

    def __call__(self, environ: Any, start_response: Any) -> Any:
        question = {
            '/lab-probe/workers': _busy_workers,
            '/lab-probe/statements': self._statements.copy,
            '/lab-probe/periodic': self._run_periodic_task,
        }.get(environ['PATH_INFO'])
        _API.serving = question is None
        if question is None:
            return self._application(environ, start_response)
        answer = json.dumps(question()).encode()
        start_response('200 OK', [('Content-Type', 'application/json')])
        return [answer]

    def _count(self, _: object, __: object, statement: str, *___: Any) -> None:
        # The API's threads also serve the benchmark's own questions.
        if not statement.startswith(_NOT_QUERIES) and not _API.serving:
            self._statements.append(time.time())

    def _run_periodic_task(self) -> dict[str, float]:
        manager = rpc.GLOBAL_MANAGER
        # Ironic collects it once for each of our interfaces.
        tasks = [
            task
            for task, _, _ in manager._periodic_task_callables
            if task.__module__.startswith('ironic_neutron_sync.')
        ]
        before, started = len(self._statements), time.perf_counter()
        for task in tasks:
            task(manager, context.get_admin_context())
        return {
            'seconds': time.perf_counter() - started,
            'statements': len(self._statements) - before,
        }


def _busy_workers() -> int:
    manager = rpc.GLOBAL_MANAGER
    return sum(
        pool.num_workers - pool.get_num_idle_workers()
        for pool in (manager._executor, manager._reserved_executor)
        if pool
    )

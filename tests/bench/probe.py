"""A WSGI middleware that reports on the conductor whose process it shares."""

import json
import threading
import time
from typing import Any

from ironic.common import context
from ironic.common import rpc
import requests.adapters
import sqlalchemy

_NOT_QUERIES = ('BEGIN', 'SELECT 1', 'PRAGMA')
# The name of the work queue's threads, and the start of the plugin's others'.
_PLUGIN = 'neutron-sync'


class _Thread(threading.local):
    serving = False
    statements = 0


_THREAD = _Thread()


class Probe:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._statements: list[float] = []
        sqlalchemy.event.listen(
            sqlalchemy.Engine, 'after_cursor_execute', self._count
        )
        self._requests = _record_requests()

    def __call__(self, environ: Any, start_response: Any) -> Any:
        question = {
            '/lab-probe/workers': _busy_workers,
            '/lab-probe/threads': plugin_threads,
            '/lab-probe/statements': self._statements.copy,
            '/lab-probe/requests': self._requests.copy,
            '/lab-probe/periodic': self._run_periodic_task,
        }.get(environ['PATH_INFO'])
        _THREAD.serving = question is None
        if question is None:
            return self._application(environ, start_response)
        answer = json.dumps(question()).encode()
        start_response('200 OK', [('Content-Type', 'application/json')])
        return [answer]

    def _count(self, _: object, __: object, statement: str, *___: Any) -> None:
        # The API's threads also serve the benchmark's own questions.
        if not statement.startswith(_NOT_QUERIES) and not _THREAD.serving:
            self._statements.append(time.time())
            _THREAD.statements += 1

    def _run_periodic_task(self) -> dict[str, float]:
        manager = rpc.GLOBAL_MANAGER
        # Ironic collects it once for each of our interfaces.
        tasks = [
            task
            for task, _, _ in manager._periodic_task_callables
            if task.__module__.startswith('ironic_neutron_sync.')
        ]
        # Other threads may be nudging ports meanwhile.
        before, started = _THREAD.statements, time.perf_counter()
        for task in tasks:
            task(manager, context.get_admin_context())
        return {
            'seconds': time.perf_counter() - started,
            'statements': _THREAD.statements - before,
        }


def _record_requests() -> list[tuple[float, str]]:
    """When this process sends each HTTP request from now on, and where."""
    sent = []
    send = requests.adapters.HTTPAdapter.send

    def recording(adapter: Any, request: Any, *args: Any, **more: Any) -> Any:
        sent.append((time.time(), request.url.partition('?')[0]))
        return send(adapter, request, *args, **more)

    requests.adapters.HTTPAdapter.send = recording  # type: ignore[assignment]
    return sent


def _busy_workers() -> dict[str, Any]:
    manager = rpc.GLOBAL_MANAGER
    in_pools = sum(
        pool.num_workers - pool.get_num_idle_workers()
        for pool in (manager._executor, manager._reserved_executor)
        if pool
    )
    return {'in_pools': in_pools, 'jobs': job_threads()}


def job_threads() -> list[int | None]:
    """The ids of the plugin's threads that are each working on one node.

    The queue's dispatcher has the same name, but is one timer for all nodes.
    """
    return [
        thread.native_id
        for thread in threading.enumerate()
        if thread.name == _PLUGIN
        and getattr(getattr(thread, '_target', None), '__name__', '')
        != '_dispatch'
    ]


def plugin_threads() -> list[str]:
    """All of the plugin's threads, as name/id."""
    return sorted(
        f'{thread.name}/{thread.native_id}'
        for thread in threading.enumerate()
        if thread.name.startswith(_PLUGIN)
    )

"""Carry port ids from the API to every conductor that runs the plugin.

An unbind event names no node, and only a conductor knows what it waits for,
so all are told. Each has an outbox of its own, because a JSON-RPC cast blocks.
"""

from collections.abc import Iterable
import functools
import time
from typing import Any

import ironic.common.context
from ironic.conductor import rpcapi
from ironic.db import api

from ironic_neutron_sync import conf
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.events import outbox
from ironic_neutron_sync.plugin.events import receiver

#: A burst of requests becomes one cast to each conductor in this time.
_GAP = 0.1
_RECHECK = 30.0


class Broadcaster:
    def __init__(self) -> None:
        self._to_all = outbox.Outbox('the conductors', self._spread, _GAP)
        self._outboxes: dict[str, outbox.Outbox] = {}
        self._has_plugin: dict[str, tuple[bool, float]] = {}

    def offer(self, port_ids: Iterable[str]) -> None:
        self._to_all.offer(port_ids)

    @functools.cached_property
    def _api(self) -> Any:
        return rpcapi.ConductorAPI()

    def _spread(self, port_ids: list[str]) -> None:
        for host in api.get_instance().get_online_conductors():
            if host not in self._outboxes:
                send = functools.partial(self._cast, self._api, host)
                self._outboxes[host] = outbox.Outbox(f'conductor {host}', send)
            self._outboxes[host].offer(port_ids)

    def _cast(self, api: Any, host: str, port_ids: list[str]) -> None:
        if self._runs_plugin(host):
            context = ironic.common.context.get_admin_context()
            seams.cast_to_object(
                api,
                context,
                host,
                receiver.NeutronSyncEvents,
                'poke',
                port_ids,
            )

    def _runs_plugin(self, host: str) -> bool:
        """Any other conductor would log an error for each cast."""
        answer, until = self._has_plugin.get(host, (False, 0.0))
        if time.monotonic() >= until:
            db = api.get_instance()
            offered = db.list_conductor_hardware_interfaces(
                db.get_conductor(host).id
            )
            answer = any(i.interface_name in conf.INTERFACES for i in offered)
            # A conductor that is starting has not listed any yet.
            until = time.monotonic() + (_RECHECK if offered else 0)
            self._has_plugin[host] = answer, until
        return answer

"""The receiving end of the events that the API passes on to conductors."""

from typing import Any, ClassVar

from ironic.objects import base

from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols


@base.IronicObjectRegistry.register
class NeutronSyncEvents(base.IronicObject):
    """Has no data; Ironic's RPC can call any registered object's methods.

    The name, version and signature are the wire format between an API and a
    conductor of different releases.
    """

    VERSION = '1.0'
    fields: ClassVar[dict[str, Any]] = {}

    @classmethod
    def poke(cls, context: protocols.Context, port_ids: list[str]) -> None:
        process.current().hear_event(port_ids)

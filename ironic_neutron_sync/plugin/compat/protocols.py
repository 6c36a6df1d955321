"""What the plugin uses of Ironic's objects, which ship no types."""

from collections.abc import Mapping
import datetime
from typing import Any, Protocol

Json = dict[str, Any]


class Context(Protocol):
    global_id: str

    def ensure_thread_contain_context(self) -> None: ...


class NodeRow(Protocol):
    """The columns that the periodic task reads, without loading a node."""

    uuid: str
    driver: str
    conductor_group: str
    conductor_affinity: int | None
    provision_state: str
    provision_updated_at: datetime.datetime | None
    inspection_started_at: datetime.datetime | None
    power_state: str | None
    maintenance: bool
    deploy_step: Json | None
    clean_step: Json | None
    service_step: Json | None
    driver_info: Json
    driver_internal_info: Json


class IronicNode(NodeRow, Protocol):
    network_interface: str
    instance_info: Json
    instance_uuid: str | None
    parent_node: str | None
    network_data: Json | None
    target_provision_state: str | None

    def get_interface(self, iface: str) -> str: ...

    def set_driver_internal_info(self, key: str, value: object) -> None: ...

    def del_driver_internal_info(self, key: str) -> object: ...

    def save(self) -> None: ...


class IronicNic(Protocol):
    """A port or a portgroup."""

    id: int
    uuid: str
    address: str | None
    internal_info: Json

    def save(self) -> None: ...


class IronicPort(IronicNic, Protocol):
    portgroup_id: int | None
    pxe_enabled: bool
    physical_network: str | None
    local_link_connection: Json
    extra: Json


class IronicPortgroup(IronicNic, Protocol):
    standalone_ports_supported: bool


class Task(Protocol):
    context: Context
    shared: bool
    node: IronicNode
    ports: list[IronicPort]
    portgroups: list[IronicPortgroup]
    #: The node's hardware interfaces, which may come from any package.
    driver: Any

    def process_event(
        self, event: str, *, target_state: str | None = None
    ) -> None: ...


class Registration(Protocol):
    """A conductor's row in the database."""

    id: int
    hostname: str


class IronicDatabase(Protocol):
    def get_nodeinfo_list(
        self, columns: tuple[str, ...], filters: Mapping[str, object]
    ) -> list[tuple[Any, ...]]: ...

    def count_nodes_in_provision_state(self, state: list[str]) -> int: ...

    def get_conductor_list(self) -> list[Registration]: ...

    def get_online_conductors(self) -> list[str]: ...


class Manager(Protocol):
    host: str
    conductor: Registration
    dbapi: IronicDatabase

"""Check the fields of an API's answer, before anything is judged by them."""

from collections.abc import Mapping
import types
from typing import Any

from ironic_neutron_sync.neutron import failure

Types = Mapping[str, type | types.UnionType]

#: Neutron leaves out a field that a policy hides, or whose extension it lacks.
PORT: Types = {
    'id': str,
    'status': str,
    'admin_state_up': bool,
    'network_id': str,
    'mac_address': str,
    'device_owner': str,
    'device_id': str,
    'description': str | None,
    'revision_number': int | None,
    'trunk_details': dict | None,
    'binding:host_id': str | None,
    'binding:vif_type': str | None,
    'binding:vif_details': dict | None,
    'binding:vnic_type': str | None,
    'binding:profile': dict | None,
}


def check(
    item: Mapping[str, Any], wanted: Types, *, whole: bool = False
) -> None:
    """Raise RequestFailed, which names the field but never its value.

    :param whole: even a field that may be null has to be there.
    """
    for name, kind in wanted.items():
        fits = isinstance(item.get(name), kind)
        if name not in item and (whole or not fits):
            raise failure.unusable(f'lacks the field "{name}"')
        if not fits:
            raise failure.unusable(f'has the wrong type in the field "{name}"')

"""Check the fields of an API's answer, before anything is judged by them."""

from collections.abc import Mapping
import types
from typing import Any

from ironic_neutron_sync.neutron import failure

Types = Mapping[str, type | types.UnionType]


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

"""Tell whether two records mean the same switch port, or the same switch.

A link is one switch port, as a NIC's ``local_link_connection`` or a binding's
profile names it. A switch has a name and an id, and a record may lack either.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Link = Mapping[str, Any]

# Ironic demands a switch_id, so operators who go by switch_info enter this.
_NO_ID = '00:00:00:00:00:00'
_NAMES = ('switch_info', 'hostname', 'vtep-physical-switch')


def same(one: Link, other: Link) -> bool:
    """Whether they surely are one link.

    Names count before ids, as many clouds give all switches one made-up id.
    """
    ours, theirs = _switch(one), _switch(other)
    key = 'name' if 'name' in ours and 'name' in theirs else 'id'
    return port(one) == port(other) and (
        ours == theirs or (key in ours and ours[key] == theirs.get(key))
    )


def may_be_same(one: Link, other: Link) -> bool:
    """Whether a driver may take them for one link: it tries name and id."""
    return port(one) == port(other) and _name_in_common(one, other)


def id_is_made_up(link: Link, others: Iterable[Link]) -> bool:
    """Whether the others give the link's switch id to several switches."""
    own = switch_id(link)
    names = {_switch(o).get('name') for o in others if switch_id(o) == own}
    return bool(own) and len(names - {None}) > 1


def among(link: Link, others: Iterable[Link]) -> bool:
    return any(same(link, other) for other in others)


def share_a_switch(some: Sequence[Link], others: Sequence[Link]) -> bool:
    """In doubt they do: an id alone and a name alone may mean one switch."""
    return any(
        _name_in_common(one, other)
        or (
            bool(_switch(one)) == bool(_switch(other))
            and _switch(one).keys().isdisjoint(_switch(other))
        )
        for one in some
        for other in others
    )


def lanes(requests: Sequence[Sequence[Link]]) -> list[list[int]]:
    """Sort requests, by index, into lanes that have no switch in common."""
    found: list[list[int]] = []
    for index, own in enumerate(requests):
        joined = [
            lane
            for lane in found
            if any(share_a_switch(own, requests[other]) for other in lane)
        ]
        merged = sorted([index, *(other for lane in joined for other in lane)])
        found = [*(lane for lane in found if lane not in joined), merged]
    return sorted(found)


def port(link: Link) -> str:
    return _text(link.get('port_id'))


def switch_id(link: Link) -> str:
    return _switch(link).get('id', '')


def switch_names(link: Link) -> set[str]:
    """All that the link's switch is called, in lower case."""
    return set(_switch(link).values())


def _name_in_common(one: Link, other: Link) -> bool:
    return not switch_names(one).isdisjoint(switch_names(other))


def _switch(link: Link) -> dict[str, str]:
    names = {
        'name': next(filter(None, (_text(link.get(k)) for k in _NAMES)), ''),
        'id': _text(link.get('switch_id')),
    }
    return {
        key: name for key, name in names.items() if name not in ('', _NO_ID)
    }


def _text(value: object) -> str:
    # Switches take "Ethernet 7" for "Ethernet7".
    return ''.join(str(value or '').lower().split())

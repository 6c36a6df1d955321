"""Follow a listing of Neutron's or Ironic's through its pages.

A link to the next page says only that there is one. Its host may be wrong
behind a proxy, and the token would go there.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ironic_neutron_sync.neutron import failure

Item = dict[str, Any]
Query = Mapping[str, Any]

_NOT_FILTERS = ('fields', 'limit', 'marker', 'sort_key', 'sort_dir')


def filters(query: Query) -> dict[str, list[Any]]:
    """The values that each filter admits."""
    return {
        key: [value for value in several(values) if value not in (None, '')]
        for key, values in query.items()
        if key not in _NOT_FILTERS
    }


def several(values: Any) -> list[Any]:
    collection = isinstance(values, list | tuple | set | frozenset)
    return list(values) if collection else [values]


def items(
    get: Callable[[Query], Mapping[str, Any]], resource: str, query: Query
) -> Iterator[Item]:
    wanted = filters(query)
    query = {**query, **wanted}
    ends = set()
    # A filter with no value is left out of the URL, which lists everything.
    while all(wanted.values()):
        page, more = _parse(get(query), resource)
        _check(page, wanted)
        if more and not page:
            raise failure.unusable('has an empty page before its last')
        if more and _text(_marker(page[-1])) in ends:
            raise failure.unusable('ignores the marker, and repeats a page')
        yield from page
        if not more:
            return
        ends.add(_text(_marker(page[-1])))
        if 'id' in wanted:
            # Unlike a marker, this still works if a port has been deleted.
            found = {_text(_marker(item)) for item in page}
            wanted['id'] = [i for i in wanted['id'] if _text(i) not in found]
            query['id'] = wanted['id']
        else:
            query['marker'] = _marker(page[-1])


def _parse(body: Mapping[str, Any], resource: str) -> tuple[list[Item], bool]:
    key = resource.rpartition('/')[2].replace('-', '_')
    page, links = body.get(key), body.get(f'{key}_links', [])
    if not (_objects(page) and _objects(links)):
        raise failure.unusable(f'has no {resource}')
    more = body.get('next') or any(x.get('rel') == 'next' for x in links)
    return body[key], bool(more)


def _objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(x, dict) for x in value)


def _check(page: list[Item], wanted: Mapping[str, list[Any]]) -> None:
    """Neutron may drop a filter that it does not know, and say nothing."""
    for key, values in wanted.items():
        admitted = set(map(_text, values))
        for item in page:
            plain = key in item and not isinstance(item[key], list | dict)
            if plain and _text(item[key]) not in admitted:
                raise failure.unusable(f'ignores the {key} filter')


def _marker(item: Item) -> Any:
    if marker := item.get('id') or item.get('uuid'):
        return marker
    raise failure.unusable('has an entry with no id')


def _text(value: object) -> str:
    # MySQL compares without regard to case.
    return str(value).lower()

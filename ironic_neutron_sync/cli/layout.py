"""Lay text out for people. No word is split, so that an id can be copied."""

from collections.abc import Iterable, Iterator, Sequence
import itertools
import textwrap

# A table with taller cells is harder to read than a list.
_MOST_LINES = 6
_GAP = '  '
_FIELD_WIDTH = 12


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], width: int
) -> Iterator[str]:
    """A table that fits, or else a section for each row.

    A column with nothing in it is left out.
    """
    texts = [[_text(cell) for cell in row] for row in rows]
    if not texts:
        return
    used = [x for x in zip(columns, *texts, strict=True) if any(x[1:])]
    heads, *body = zip(*used, strict=True) if used else [()]
    if not (widths := _widths(used, width)):
        for first, *rest in body:
            yield from section(first, zip(heads[1:], rest, strict=True), width)
        return
    for row in heads, ['-' * size for size in widths], *body:
        cells = (text.splitlines() for text in map(_fill, row, widths))
        for line in itertools.zip_longest(*cells, fillvalue=''):
            yield _GAP.join(map(str.ljust, line, widths)).rstrip()


def _widths(columns: Sequence[Sequence[str]], width: int) -> list[int]:
    """Narrow the widest columns until all fit; empty if they cannot."""
    whole = [max(map(len, cells)) for cells in columns]
    least = [
        max(size // _MOST_LINES, *map(len, ' '.join(cells).split()))
        for size, cells in zip(whole, columns, strict=True)
    ]
    for most in range(width, 0, -1):
        widths = [
            max(low, min(size, most))
            for low, size in zip(least, whole, strict=True)
        ]
        if sum(widths) + len(_GAP) * (len(widths) - 1) <= width:
            return widths
    return []


def section(
    title: str, fields: Iterable[Sequence[object]], width: int
) -> Iterator[str]:
    """Leave empty values out. With a width below 1, nothing wraps."""
    yield _fill(title, width) if width > 0 else title
    for field, value in fields:
        head = f'  {field:{_FIELD_WIDTH}} '
        if not (text := _text(value)):
            continue
        yield _fill(text, width, head) if width > 0 else head + text


def _text(cell: object) -> str:
    return '' if cell is None else str(cell)


def _fill(text: str, width: int, head: str = '') -> str:
    return textwrap.fill(
        text,
        width,
        initial_indent=head,
        subsequent_indent=' ' * (_FIELD_WIDTH + 3) if head else '',
        break_on_hyphens=False,
        break_long_words=False,
    )

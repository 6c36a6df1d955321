"""Turn the stored dataclasses into JSON values, and back."""

from collections.abc import Callable
import datetime

import cattrs.preconf.json

#: What ``converter.structure`` raises for a value that does not fit.
DAMAGED = (
    cattrs.BaseValidationError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)


def describe(error: Exception) -> str:
    """What is wrong with a value, and where in it."""
    if isinstance(error, cattrs.BaseValidationError):
        return '; '.join(cattrs.transform_error(error))
    return repr(error)


def _from(*types: type) -> Callable[[object, type], object]:
    """By default cattrs coerces, and would open None as the text "None"."""

    def convert(value: object, wanted: type) -> object:
        if not isinstance(value, types):
            raise TypeError(f'{value!r} is not of type {wanted.__name__}')
        return wanted(value)

    return convert


def _time(text: str, _: type) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(text)
    if time.tzinfo is None:
        raise ValueError(f'{text} has no time zone')
    return time


converter = cattrs.preconf.json.make_converter(
    # Without this, cattrs 23 passes keyword-only fields by position.
    detailed_validation=True,
    unstruct_collection_overrides={frozenset: sorted, tuple: list},
)
converter.register_structure_hook(str, _from(str))
converter.register_structure_hook(int, _from(int))
converter.register_structure_hook(float, _from(int, float))
converter.register_structure_hook(datetime.datetime, _time)

"""``enum.StrEnum``, which Python 3.10 lacks."""

import enum


class StrEnum(str, enum.Enum):
    def __str__(self) -> str:
        return str(self.value)

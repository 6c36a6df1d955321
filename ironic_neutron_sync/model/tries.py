"""What has been asked of Neutron for one port, and how that went."""

import dataclasses
import datetime

from typing_extensions import Self

#: The failure on record while a port is being bound again.
INTERRUPTED = 'the conductor stopped before Neutron answered'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tries:
    #: Requests to bind the port that count against the Hold's retries.
    count: int = 0
    #: Requests since then that Neutron did not answer.
    lost: int = 0
    #: Empty updates since the last bind.
    nudges: int = 0
    #: When the last request of any kind ended, or until when one is held back.
    last: datetime.datetime | None = None
    #: The port has to be bound again, whatever a read shows.
    owed: bool = False
    #: Neutron's last refusal is one that no repetition can cure.
    final: bool = False
    #: Why the last request to bind it failed; empty if it did not.
    failure: str = ''

    def accepted(self, now: datetime.datetime) -> Self:
        return type(self)(count=self.count + 1, last=now)

    def refused(
        self, now: datetime.datetime, failure: str, final: bool = False
    ) -> Self:
        return dataclasses.replace(
            self.accepted(now), owed=True, final=final, failure=failure
        )

    def unanswered(
        self, now: datetime.datetime, failure: str, owed: bool
    ) -> Self:
        """If no bind is ``owed``, a read can tell whether it took effect."""
        return type(self)(
            count=self.count,
            lost=self.lost + 1,
            last=now,
            owed=owed,
            failure=failure,
        )

    def held_back(self, until: datetime.datetime, reason: str) -> Self:
        return type(self)(
            count=self.count, last=until, owed=True, failure=reason
        )

    def nudged(self, now: datetime.datetime) -> Self:
        return dataclasses.replace(self, nudges=self.nudges + 1, last=now)

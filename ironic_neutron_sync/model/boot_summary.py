"""How a boot went, as node history keeps it for ``explain`` and ``report``.

An entry has the form of those in ``summary``. Seconds count from just before
the power-on.
"""

import dataclasses
import datetime

from ironic_neutron_sync.model import boot_text
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import serializing
from ironic_neutron_sync.model import summary

EVENT_TYPE = 'neutron-sync-boot'


class BootOutcome(enums.StrEnum):
    """These are also the names of the ``boots`` metrics."""

    BOOTED = 'booted'
    #: It stayed silent, and the node was powered off for another try.
    REPEATED = 'repeated'
    #: It stayed silent to the end.
    LOST = 'lost'
    #: An instance's deploy went on, as its script's sign no longer worked.
    UNSEEN = 'unseen'


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootSummary:
    phase: needs.Phase
    kind: boots.BootKind
    outcome: BootOutcome
    #: Counts the operation's power-ons.
    number: int
    began: datetime.datetime
    total: float
    script: boots.Script
    #: Until each sign, if it was seen and its time is known.
    script_after: float | None
    agent_after: float | None
    #: The NICs that it could boot over.
    labels: tuple[str, ...]
    #: For operators: how far a silent boot got, and where to look.
    error: str = ''

    @property
    def ended(self) -> datetime.datetime:
        return self.began + datetime.timedelta(seconds=self.total)


def summarize(
    hold: holds.Hold,
    facts: boots.BootFacts,
    outcome: BootOutcome,
    now: datetime.datetime,
) -> BootSummary:
    boot = boots.with_signs(hold.current_boot, facts)

    def after(time: datetime.datetime | None) -> float | None:
        # An earlier time is that of an earlier power-on, or another clock's.
        if time is None or not boot.began <= time <= now:
            return None
        return round((time - boot.began).total_seconds(), 2)

    silent = outcome in (BootOutcome.REPEATED, BootOutcome.LOST)
    error = boot_text.silence(boot, hold.bindings, now) if silent else ''
    if silent and facts.powered_off:
        error = f'Somebody has powered the node off. {error}'
    return BootSummary(
        phase=hold.phase,
        kind=boot.kind,
        outcome=outcome,
        number=boot.number,
        began=boot.began,
        total=after(now) or 0.0,
        script=boot.script,
        script_after=after(boot.read_at),
        agent_after=after(facts.called_at),
        labels=tuple(binding.label for binding in hold.bindings),
        error=error,
    )


def sentence(entry: BootSummary) -> str:
    if entry.outcome is BootOutcome.REPEATED:
        return f'{entry.error} Wiring it and booting it again.'
    if entry.outcome is BootOutcome.LOST:
        return entry.error
    if entry.outcome is BootOutcome.UNSEEN:
        return (
            'Going on without a sign that the node has booted: whether it '
            'fetched its boot script can no longer be told.'
        )
    signs = {
        'it fetched its boot script': entry.script_after,
        'its agent called': entry.agent_after,
    }
    seen = [f'{s} after {t:.1f} s' for s, t in signs.items() if t is not None]
    again = f' at try {entry.number}' * (entry.number > 1)
    when = f': {" and ".join(seen)}' if seen else ''
    return f'The node booted on the {entry.phase} network{again}{when}.'


def event(entry: BootSummary) -> str:
    return summary.with_data(sentence(entry), entry)


def parse(text: str | None) -> BootSummary | None:
    """None for an entry that is another's, cut short or damaged."""
    try:
        data = summary.data_of(text)
        return serializing.converter.structure(data, BootSummary)
    except serializing.DAMAGED:
        return None

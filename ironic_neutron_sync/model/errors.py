"""The ways in which a wait fails."""

import dataclasses

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import rules


class WaitError(Exception):
    """A wait ended without its ports being ready.

    ``report`` holds what the last read found.
    """

    def __init__(self, report: rules.Report, detail: str = '') -> None:
        super().__init__(report, detail)
        self.report = report
        self.detail = detail

    def __str__(self) -> str:
        return self._describe('Port')

    def _describe(self, subject: str) -> str:
        return explain.problems(self.report, subject)


class PortFailed(WaitError):
    """A port, or another resource that is needed, cannot get there."""


class WaitTimeout(WaitError):
    """The deadline came, and the last read found ports still pending."""


class NeutronUnavailable(WaitError):
    """The deadline came, and the last read failed."""

    _blame = 'Neutron could not be read'
    _advice = 'Check the Neutron API and the route to it.'

    def _describe(self, subject: str) -> str:
        wanted = [port.expectation for port in self.report.ports]
        return (
            f'{self._blame} ({self.detail}), so after '
            f'{self.report.elapsed:.1f} s nothing is known of '
            f'{explain.names(wanted, subject)}. {self._advice}'
        )


class NotAuthorized(NeutronUnavailable):
    """The deadline came, and the last read was refused."""

    _blame = 'The credentials for Neutron were refused'
    _advice = (
        'Check their user, password and roles (in Ironic, the [neutron] '
        'section of ironic.conf).'
    )


def unanswered(report: rules.Report, reason: str, refused: bool) -> WaitError:
    """The error of a wait whose last read failed."""
    return (NotAuthorized if refused else NeutronUnavailable)(report, reason)


def describe(error: WaitError, subject: str) -> str:
    """Word an error with the caller's own name for a port."""
    return error._describe(subject)


@dataclasses.dataclass(frozen=True)
class HoldFailure:
    """Why a Hold has failed, as the conductor has to know it."""

    #: For operators.
    text: str
    #: Stands for the text where a tenant would read it.
    short: str
    #: Cleaning up in Neutron could only hang or fail.
    neutron_is_down: bool = False
    #: The deciding read showed a port bound to another server.
    port_taken: bool = False
    #: The node cannot go on, even if the mode is lenient.
    in_any_mode: bool = False


def other_network(phase: str, reason: str) -> str:
    return (
        f'The node may be on another network than the {phase} one. '
        f'{reason.rstrip(".")}'
    )

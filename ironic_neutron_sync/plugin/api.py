"""The wait for other Ironic drivers and for custom steps."""

from collections.abc import Iterable
from typing import Any

from ironic.common import exception

from ironic_neutron_sync import rules
from ironic_neutron_sync.plugin import events  # noqa: F401 (registers)
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import waits

__all__ = ['wait_for_ports']


def wait_for_ports(
    task: Any,
    ports: Iterable[rules.Expectation | str] | None = None,
    timeout: float | None = None,
) -> rules.Report | None:
    """Block until Neutron reports a node's ports ACTIVE.

    Call it after the bind requests have returned. It follows the node's mode
    and records the outcome in node history.

    :param task: the Ironic task that holds the node.
    :param ports: by default, the Neutron port that each NIC has now. A bare
        id has to be ACTIVE on this node.
    :param timeout: seconds; by default the node's.
    :returns: the report; None if the mode is ``off``, if it is ``warn`` and
        the wait failed, or if there are no ports.
    :raises NetworkError: Ironic's, if the wait failed.
    """
    current = {
        want.port_id: want
        for nic in [*task.ports, *task.portgroups]
        if (vif := task.driver.network.get_current_vif(task, nic))
        for want in [nics.expect(task, nic, vif, nics.binding_host(task, nic))]
    }
    if ports is None:
        ports = current.values()
    try:
        wanted = [
            port
            if isinstance(port, rules.Expectation)
            else current.get(rules.canonical_id(port))
            or rules.Expectation(port, task.node.uuid)
            for port in ([ports] if isinstance(ports, str) else ports)
        ]
        return waits.in_place(task, 'requested', wanted, timeout)
    except ValueError as exc:
        raise exception.InvalidParameterValue(str(exc)) from None

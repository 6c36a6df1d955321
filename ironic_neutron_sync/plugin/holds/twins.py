"""Choose, for one task, whether a stock interface gives way to its twin.

The answer can change at any time, with the options or the node's own settings.
So an operation that is under way goes by what it has stored instead.
"""

from ironic.common import states

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import conditions
from ironic_neutron_sync.plugin.holds import record

_TWINS = {stock: ours for ours, stock in conf.INTERFACES.items()}
# In any other state, the steps on record are those of a deploy that is over.
_DEPLOYING = (states.DEPLOYING, states.DEPLOYWAIT, states.DEPLOYHOLD)


def choose(
    conductor: process.Conductor, node: protocols.IronicNode
) -> str | None:
    """Which of our interfaces is to run; None for Ironic's choice."""
    twin = _TWINS.get(node.get_interface('network'))
    if twin is None:
        return None
    gated = _began_gated(node)
    if gated is None:
        gated = (
            _wanted(conductor, node)
            or record.is_parked(node)
            # Stock Ironic would not delete these.
            or stored.PROOF_PORTS in node.driver_internal_info
        )
    return twin if gated else None


def _began_gated(node: protocols.IronicNode) -> bool | None:
    """Whether a deploy under way has gates; None if that settles nothing.

    Ironic lists the steps again mid-deploy and keeps its place by index. With
    a gate fewer it would skip a step, and with one more it would repeat one.
    """
    steps = node.driver_internal_info.get('deploy_steps')
    if not steps or node.provision_state not in _DEPLOYING:
        return None
    if any(map(holds.gate_of, steps)):
        return True
    offered = (conditions.step_allowed(f'network.{g}') for g in holds.GATES)
    return False if any(offered) else None


def _wanted(conductor: process.Conductor, node: protocols.IronicNode) -> bool:
    if conf.twin_of(node.network_interface, node.get_interface('network')):
        return True
    return (
        conductor.settings.gate_stock_interfaces
        and conductor.mode_for(node) is not holds.Mode.OFF
    )

"""Live servers beside the nodes at work. Their links must never change."""

from collections.abc import Callable, Mapping
import contextlib
import time

from tests import lab as labs
from tests.lab.chaos import client
from tests.lab.chaos import facts
from tests.lab.chaos import plan
from tests.lab.chaos import states

NETWORK = 'bystanders'


class Bystander:
    def __init__(
        self,
        lab: labs.Lab,
        wanted: plan.Bystander,
        link: Mapping[str, str] | None,
    ) -> None:
        """Begin to bring it up, on a link that another node has left."""
        self.wanted = wanted
        self._lab = lab
        fields = {'local_link_connection': link} if link else {}
        bond = 'bond' if wanted.server is plan.Server.BONDED else None
        nics = [labs.Nic(portgroup=bond, fields=fields)]
        nics += [labs.Nic(portgroup=bond)] if bond else []
        adopted = wanted.server is plan.Server.ADOPTED
        self.node = node = lab.enroll(
            nics,
            state='manageable' if adopted else 'available',
            deploy_interface='ramdisk',
        )
        if adopted:
            lab.switch.set_by_hand(node, NETWORK)
            lab.machine(node).set_power('on')
            node.provision('adopt')
        else:
            node.attach_vif(node.create_vif(NETWORK), nic=node.nics[0])
            node.start_deploy()

    def await_up(self) -> list[facts.Connection]:
        self.node.wait_for('active')
        return [
            facts.Connection(
                self.node.id, link, NETWORK, time.time(), self.wanted.server
            )
            for link in self.node.links
        ]

    def attach(
        self, watch: states.Watch, done: Callable[[facts.Operation], object]
    ) -> None:
        """Give an adopted server a VIF for its link, as the switch flakes."""
        calls = client.Client(self._lab, watch, self.node)
        operation = facts.Operation(
            node=self.node.id,
            kind=plan.Kind.ATTACH_ADOPTED,
            boots=(),
            began=time.time(),
            refusals=calls.refusals,
        )
        self._lab.switch.flake(self.node, self.wanted.flake)
        with contextlib.suppress(client.Stuck):
            operation.stuck = True
            vif = calls.attach_in_place(NETWORK)
            operation.stuck = False
            if vif:
                operation.vifs = (vif,)
            else:
                operation.failed = 'active'
        operation.ended = time.time()
        done(operation)

"""The lab's switch, for a Neutron in which two blocks can end together.

When OVN's block and the switch's end at the same moment, each can see the
other as left, and the port stays DOWN with none. networking-generic-switch
reports again on every update of such a port, which lets a nudge free it.
"""

from neutron.db import provisioning_blocks
from neutron_lib import context as neutron_context

from ironic_neutron_sync.lab.in_neutron import driver


class SwitchDriver(driver.SwitchDriver):
    def update_port_postcommit(self, context):
        super().update_port_postcommit(context)
        port = context.current
        if (
            driver._wired(port)
            and port['status'] == context.original['status'] == 'DOWN'
            and port['id'] not in self._jobs
            and port['id'] not in self._abandoned
        ):
            admin = neutron_context.get_admin_context()
            provisioning_blocks.provisioning_complete(
                admin, port['id'], 'port', driver._ENTITY
            )

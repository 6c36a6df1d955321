from ironic.common import states
from ironic.conductor import utils
from ironic.drivers import base
from ironic.drivers.modules import noop

from ironic_neutron_sync.plugin import api as neutron_sync


class Steps(noop.NoVendor):
    @base.deploy_step(priority=10)
    def reboot_when_wired(self, task):
        neutron_sync.wait_for_ports(task)
        utils.node_power_action(task, states.REBOOT)

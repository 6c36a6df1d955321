from ironic.drivers import base
from ironic.drivers.modules import noop

import ironic_neutron_sync as sync
from ironic_neutron_sync.plugin import api as neutron_sync


class Steps(noop.NoVendor):
    # After the image is written, and before the agent is torn down.
    @base.deploy_step(priority=45)
    def wait_for_router(self, task):
        router = sync.Expectation(task.node.extra['router'], kind='router')
        return neutron_sync.park_until_ready(task, [router])

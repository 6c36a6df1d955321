"""Nova's Ironic driver, as a component. Only its process imports Nova."""

from concurrent import futures
import sys
import uuid
import xmlrpc.client

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.services import ini
from ironic_neutron_sync.lab.services import site


class Nova(labs.Component):
    def start(self, lab: labs.Lab) -> None:
        where, port = lab.site, lab.site.port('nova')
        conf = ini.ConfigFile(
            where.root / 'nova.conf',
            {
                'DEFAULT': {'state_path': where.directory('nova')},
                'ironic': lab.auth.ironic_options()['service_catalog'],
            },
            # On a busy machine a lock can outlast the default five tries.
            {'ironic': {'api_retry_interval': 1, 'status_code_retries': 8}},
        )
        self._lab = lab
        self._service = where.service(
            'nova',
            *(sys.executable, '-m', 'tests.lab.nova_driver'),
            *(str(port), conf.path),
            ready=lambda: site.listens(port),
        )
        self._service.start(wait=False)

    def await_ready(self) -> None:
        self._service.start()

    def instance(self, node: labs.LabNode) -> 'Instance':
        """One that is scheduled to the node, and has yet to be built."""
        return Instance(self._lab.site, node)


class Instance:
    """Each operation returns a future of Nova's fault, None if all is well."""

    def __init__(self, where: site.Site, node: labs.LabNode) -> None:
        self.id = str(uuid.uuid4())
        self.node = node
        self.port = self.create_port()
        self._site = where

    def create_port(self) -> str:
        """As Nova makes one for Ironic: owned, but bound to no host."""
        return self.node.create_vif(
            device_id=self.id, device_owner='compute:nova'
        )

    def build(self) -> futures.Future:
        image = enrolment.image(self._site)
        return self.start('build', self.node.id, image, [self.port])

    def start(self, operation: str, *arguments: object) -> futures.Future:
        """Call a method of ``nova_driver.Compute``."""

        def call() -> object:
            with xmlrpc.client.ServerProxy(self._site.url('nova')) as compute:
                return getattr(compute, operation)(self.id, *arguments)

        thread = futures.ThreadPoolExecutor(1)
        future = thread.submit(call)
        thread.shutdown(wait=False)
        return future

"""Nova's real Ironic driver, called as Nova's compute manager calls it.

It has a process of its own, as Nova takes over oslo's global configuration.
Only Nova's database is stood in for: instances are kept in memory.
"""

# Nova's modules can be imported only after the two calls between them.
# ruff: noqa: E402

from oslo_service import backend

backend.init_backend(backend.BackendType.THREADING)

import logging
import socketserver
import sys
import xmlrpc.server

from nova import config
from nova import context
from nova import objects

objects.register_all()

from nova.compute import task_states
from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova.network import model
from nova.virt.ironic import driver

from ironic_neutron_sync.lab.services import site

LOG = logging.getLogger(__name__)


class Compute:
    """Each method makes the driver calls of the manager's like-named one."""

    def __init__(self):
        self._driver = driver.IronicDriver(None)
        self._context = context.get_admin_context()
        self._instances = {}

    def _dispatch(self, method, arguments):
        """Answer with the instance fault that Nova would record, or None."""
        try:
            getattr(self, method)(*arguments)
        except Exception as exc:
            LOG.exception('%s failed', method)
            return compute_utils.exception_to_dict(exc)['message']
        return None

    def build(self, uuid, node, image, ports):
        instance = self._instances[uuid] = _instance(uuid, node, image, ports)
        vifs = instance.get_network_info()
        self._driver.prepare_for_spawn(instance)
        self._driver.prepare_networks_before_block_device_mapping(
            instance, vifs
        )
        try:
            self._driver.spawn(
                self._context, instance, _image(instance), [], None, {}, vifs
            )
        except Exception:
            # _shutdown_instance, then _cleanup_allocated_networks. The ports
            # that Nova would go on to delete are left, to be looked at.
            self._driver.destroy(self._context, instance, vifs)
            self._driver.unplug_vifs(instance, vifs)
            raise
        instance.vm_state, instance.task_state = vm_states.ACTIVE, None

    def rebuild(self, uuid):
        instance = self._instances[uuid]
        instance.task_state = task_states.REBUILDING
        self._driver.rebuild(
            self._context,
            instance,
            _image(instance),
            injected_files=[],
            admin_password=None,
            allocations={},
            bdms=[],
            detach_block_devices=None,
            attach_block_devices=None,
            network_info=instance.get_network_info(),
        )
        instance.task_state = None

    def attach_interface(self, uuid, port):
        instance, vif = self._instances[uuid], _vif(port)
        self._driver.attach_interface(
            self._context, instance, _image(instance), vif
        )
        instance.get_network_info().append(vif)

    def detach_interface(self, uuid, port):
        instance, vif = self._instances[uuid], _vif(port)
        self._driver.detach_interface(self._context, instance, vif)
        instance.get_network_info().remove(vif)

    def mark_deleting(self, uuid):
        """As Nova's API does. A build notices, and destroys its instance."""
        self._instances[uuid].task_state = task_states.DELETING

    def terminate(self, uuid):
        instance = self._instances[uuid]
        vifs = instance.get_network_info()
        self._driver.destroy(self._context, instance, vifs)


def _instance(uuid, node, image, ports):
    vifs = model.NetworkInfo(map(_vif, ports))
    return objects.Instance(
        uuid=uuid,
        node=node,
        host='lab-compute',
        display_name='server',
        project_id='demo',
        user_id='member',
        image_ref=image,
        config_drive='',
        launched_at=None,
        system_metadata={},
        vm_state=vm_states.BUILDING,
        task_state=task_states.SPAWNING,
        info_cache=objects.InstanceInfoCache(network_info=vifs),
        flavor=objects.Flavor(
            name='metal',
            flavorid='metal',
            vcpus=1,
            memory_mb=1024,
            root_gb=10,
            ephemeral_gb=0,
            swap=0,
            extra_specs={},
        ),
    )


def _image(instance):
    # The lab has no Glance, so a URL takes the place of an image's id.
    return objects.ImageMeta.from_dict({'id': instance.image_ref})


def _vif(port):
    return model.VIF(id=port, network=model.Network())


class _Server(socketserver.ThreadingMixIn, xmlrpc.server.SimpleXMLRPCServer):
    daemon_threads = True


def main(port, config_file):
    logging.basicConfig(level=logging.INFO)
    config.parse_args(
        ['nova'], [config_file], configure_db=False, init_rpc=False
    )
    objects.Instance.save = objects.Instance.refresh = lambda *_, **__: None
    server = _Server((site.HOST, int(port)), allow_none=True)
    server.register_instance(Compute())
    server.serve_forever()


if __name__ == '__main__':
    main(*sys.argv[1:])

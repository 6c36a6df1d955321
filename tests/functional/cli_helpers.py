import functools

from tests import command
from tests.functional import gates


def env_of(lab):
    return command.standalone(lab.ironic_url, lab.neutron_url)


def runner(lab):
    return functools.partial(command.run, env_of(lab))


def check(lab, *args):
    """Run ``check`` where the lab's Ironic is installed."""
    code = 'from ironic_neutron_sync.cli import main; exit(main.main())'
    program = (lab.settings.ironic_python, '-c', code)
    return command.run({}, 'check', *args, program=program)


def await_binding(lab, node, network):
    """The id of the node's port on a network, once Ironic waits for it."""

    def bound():
        ports = lab.cloud.network.ports(network_id=lab.networks[network])
        return [
            port.id
            for port in ports
            if port.binding_host_id == node.id
            and port.binding_profile.get('local_link_information')
            and port.binding_vif_type != 'unbound'
        ]

    port = node.wait_until(bound, f'a bound {network} port')[0]
    # Neutron has the port before Ironic has it on record.
    node.wait_until(lambda: gates.reads(lab, port), 'the first read')
    return port


def patch(lab, node, **fields):
    lab.cloud.baremetal.patch_node(
        node.id,
        [
            {'op': 'add', 'path': f'/{name}', 'value': value}
            for name, value in fields.items()
        ],
    )


def active(lab, **fields):
    """A deployed node and its VIF, by the quickest way."""
    node = lab.enroll(deploy_interface='ramdisk', **fields)
    vif = node.attach_vif()
    node.deploy()
    return node, vif

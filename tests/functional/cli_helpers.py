import functools

from tests import command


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
    """The id of the node's port on a network, once it has its link."""

    def bound():
        ports = lab.cloud.network.ports(network_id=lab.networks[network])
        return [
            port.id
            for port in ports
            if port.binding_host_id == node.id
            and port.binding_profile.get('local_link_information')
            and port.binding_vif_type != 'unbound'
        ]

    return node.wait_until(bound, f'a bound {network} port')[0]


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

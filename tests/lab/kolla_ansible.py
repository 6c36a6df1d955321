"""Lay config files out as Kolla-Ansible 22 does, for a lab with Keystone.

A service's file is the role's own options, then the operator's for the
project, then the operator's for that service. Each is a Jinja template.
"""

import configparser
import pathlib

import jinja2

from ironic_neutron_sync.lab.services import ini

CUSTOM = pathlib.Path(__file__).parents[2] / 'etc' / 'kolla' / 'config'
REGION = 'RegionOne'


def register(lab):
    """The internal endpoints and Neutron's user, as Kolla-Ansible has them."""
    identity = lab.keystone.admin.identity
    identity.create_region(id=REGION)
    urls = {
        'baremetal': lab.ironic_url,
        'network': lab.neutron_url,
        'identity': lab.keystone.url,
    }
    for service in identity.services():
        identity.create_endpoint(
            service_id=service.id,
            interface='internal',
            region_id=REGION,
            url=urls[service.type],
        )
    lab.keystone.add_user('neutron', 'service', ['admin', 'service'])


def custom(project, service, **variables):
    """The operator's options for one service."""
    parser = configparser.ConfigParser(interpolation=None, default_section='')
    for name in f'{project}.conf', f'{project}/{service}.conf':
        if (CUSTOM / name).exists():
            template = jinja2.Template(
                (CUSTOM / name).read_text(), undefined=jinja2.StrictUndefined
            )
            parser.read_string(template.render(variables))
    return {name: dict(parser[name]) for name in parser.sections()}


def lay_out(lab, project, service):
    """Write SERVICE/PROJECT.conf, as under /etc/kolla on a controller."""
    variables = {
        'keystone_internal_url': lab.site.url('keystone'),
        'neutron_keystone_user': 'neutron',
        'neutron_keystone_password': lab.keystone.password,
        'default_user_domain_id': 'default',
        'openstack_region_name': REGION,
        'openstack_cacert': '',
    }
    return ini.ConfigFile(
        lab.site.directory(f'kolla/{service}') / f'{project}.conf',
        _common(lab, project, service),
        _ironic(lab) if project == 'ironic' else {},
        custom(project, service, **variables),
    )


def _common(lab, project, service):
    broker = lab.site.url('no-broker').removeprefix('http://')
    return {
        'DEFAULT': {
            'log_file': f'/var/log/kolla/{project}/{service}.log',
            'transport_url': f'rabbit://openstack:secret@{broker}//',
        },
        'oslo_concurrency': {'lock_path': f'/var/lib/{project}/tmp'},
        'keystone_authtoken': _service_user(lab, project),
    }


def _ironic(lab):
    user = _service_user(lab, 'ironic')
    deploy = lab.ironic_conf.options['deploy']
    return {
        'DEFAULT': {
            'tempdir': '/var/lib/ironic/tmp',
            'rbac_service_role_elevated_access': True,
        },
        'deploy': {key: deploy[key] for key in ('http_root', 'http_url')},
        'neutron': user | {'cleaning_network': 'cleaning'},
        'service_catalog': user,
    }


def _service_user(lab, name):
    return {
        'auth_type': 'password',
        'auth_url': lab.site.url('keystone'),
        'username': name,
        'password': lab.keystone.password,
        'user_domain_id': 'default',
        'project_name': 'service',
        'project_domain_id': 'default',
        'region_name': REGION,
        'valid_interfaces': 'internal',
        'cafile': '',
    }

"""The version document that a stand-in for Ironic or Neutron serves."""


def versions(url, service):
    name = 'v2.0' if service == 'neutron' else 'v1'
    link = {'rel': 'self', 'href': f'{url}/{name}/'}
    version = {'id': name, 'status': 'CURRENT', 'links': [link]}
    if service == 'ironic':
        version |= {'min_version': '1.1', 'version': '1.90'}
    return {'versions': [version]}

"""Usage: python undo.py repairs.json NODE"""

import json
import pathlib
import sys

import openstack

neutron = openstack.connect().network
for row in json.loads(pathlib.Path(sys.argv[1]).read_text()):
    if row['Node'] == sys.argv[2] and row['Undo']:
        method, path, body = row['Undo'].split(' ', 2)
        path = path.removeprefix('/v2.0')
        answer = neutron.request(path, method, json=json.loads(body))
        openstack.exceptions.raise_from_response(answer)
        print(answer.json()['port']['id'])

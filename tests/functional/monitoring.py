"""The Prometheus rules and the Grafana dashboard that the project ships."""

import json
import pathlib
import re

import yaml

ETC = pathlib.Path(__file__).parents[2] / 'etc'
RULES = ETC / 'prometheus/ironic-neutron-sync.rules.yml'
DASHBOARD = ETC / 'grafana/ironic-neutron-sync.json'
MANUAL = ETC.parent / 'doc/source/reference/monitoring.rst'

_EXPORTED = re.compile(r'(?:ironic_neutron_sync|conductor_service)_[^\s"{},]+')


def exporting_to(directory):
    """The manual's options for the exporter, at an interval of a second."""
    return {
        'metrics': {'backend': 'collector'},
        'sensor_data': {
            'send_sensor_data': True,
            'enable_for_nodes': False,
            'interval': 1,
        },
        'oslo_messaging_notifications': {
            'driver': 'prometheus_exporter',
            'transport_url': 'fake://',
            'location': directory,
        },
    }


def rules():
    groups = yaml.safe_load(RULES.read_text())['groups']
    return [rule for group in groups for rule in group['rules']]


def dashboard():
    return json.loads(DASHBOARD.read_text())


def panels():
    """The title and the query of each graph."""
    return [
        (panel['title'], target['expr'])
        for panel in dashboard()['panels']
        for target in panel['targets']
    ]


def metrics_used():
    """A pattern for each of the exporter's metrics that either file reads."""
    queries = [
        *(rule['expr'] for rule in rules()),
        *(query for _, query in panels()),
        *(each['query'] for each in dashboard()['templating']['list']),
    ]
    patterns = set()
    for found in _EXPORTED.findall(' '.join(queries)):
        # Every one of the alternatives has to be there.
        if choice := re.fullmatch(r'(.*)\((.*)\)(.*)', found):
            before, names, after = choice.groups()
            patterns |= {before + name + after for name in names.split('|')}
        else:
            patterns.add(found.rstrip(')'))
    return patterns


def documented(heading):
    """The names in the first column of a section's table, up to any dot."""
    sections = re.split(r'\n\n(.+)\n[=-]+\n', MANUAL.read_text())
    text = sections[sections.index(heading) + 1]
    cells = re.findall(r'^(?: +\* - (.+)|(``\w+``)  )', text, re.M)
    return set(re.findall(r'(?:^| )``(\w+)', ' '.join(map(''.join, cells))))

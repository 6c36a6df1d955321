"""Write node history into the stand-in, as the plugin and Ironic would."""

import datetime
import uuid

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import summary

NOW = datetime.datetime.now(datetime.timezone.utc)
LINK = {'switch_info': 'leaf-1', 'port_id': 'Ethernet7'}
LABEL = 'MAC 52:54:00:00:00:00, switch leaf-1 Ethernet7'


def ago(seconds):
    return NOW - datetime.timedelta(seconds=seconds)


def entry(cloud, node, text, age=60, kind='neutron-sync', severity='INFO'):
    cloud.history[node['uuid']].append(
        {
            'uuid': str(uuid.uuid4()),
            # As MySQL keeps it.
            'created_at': ago(age).replace(microsecond=0).isoformat(),
            'severity': severity,
            'event_type': kind,
            'event': text,
        }
    )


def error(cloud, node, text, age=60, kind='deploying'):
    entry(cloud, node, text, age, kind, 'ERROR')


def port(switch='leaf-1', seconds=2.0, **fields):
    usual = {
        'id': str(uuid.uuid4()),
        'label': LABEL,
        'switches': (switch,),
        'driver': 'genericswitch',
        'state': 'ready',
        'cause': None,
        'tries': 1,
    }
    return summary.PortTiming(seconds=seconds, **usual | fields)


def refused(switch='leaf-1', **fields):
    usual = {'state': 'failed', 'cause': 'refused', 'tries': 4}
    return port(switch, **usual | fields)


def held(*ports, outcome='passed', phase='provisioning', age=60, **fields):
    total = max(each.seconds for each in ports)
    return summary.Summary(
        phase=needs.Phase(phase),
        operation='in-place',
        outcome=summary.Outcome(outcome),
        cause=next((each.cause for each in ports if each.cause), None),
        began=ago(age + total),
        total=total,
        bind=total / 2,
        active=total / 2 if outcome == 'passed' else None,
        proofs={},
        ports=ports,
        **{'attempt': str(uuid.uuid4())} | fields,
    )


def hold(cloud, node, *ports, age=60, **fields):
    made = held(*ports, age=age, **fields)
    entry(cloud, node, summary.event(made), age, summary.EVENT_TYPE)
    return made

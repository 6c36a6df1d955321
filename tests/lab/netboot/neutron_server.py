"""The tests' Neutron, in which sessions with real switches can overlap."""

import runpy

import netmiko

from ironic_neutron_sync.lab.in_neutron import database_lock

if __name__ == '__main__':
    # netmiko waits 2 s for silence. Neutron has committed by then.
    session = netmiko.BaseConnection
    session.send_config_set = database_lock.released()(session.send_config_set)
    runpy.run_module('tests.lab.in_neutron.server', run_name='__main__')

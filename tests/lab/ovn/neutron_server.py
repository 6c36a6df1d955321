"""The tests' Neutron, set up to hear OVN's events."""

import os
import runpy

if __name__ == '__main__':
    # Outside uWSGI, only this tells the hash ring how many workers there are.
    os.environ['ASGI_WORKERS'] = '1'
    runpy.run_module('tests.lab.in_neutron.server', run_name='__main__')

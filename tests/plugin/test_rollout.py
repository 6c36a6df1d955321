"""The options that the manual's steps set."""

import configparser
import pathlib
import re
import textwrap

import pytest

from tests.plugin import operations as ops

ROOT = pathlib.Path(__file__).parents[2]
STEPS = ['README.md', 'doc/source/install/index.rst']


@pytest.mark.parametrize('page', STEPS)
def test_a_failed_bind_fails_the_deploy(world, override, page):
    text = (ROOT / page).read_text()
    assert 'mode = warn' not in text
    (block,) = re.findall(
        r'^ *\[neutron_sync\]\n(?: *\w+ = .*\n)+', text, re.M
    )
    options = configparser.ConfigParser()
    options.read_string(textwrap.dedent(block))
    for name, value in options['neutron_sync'].items():
        override('neutron_sync', name, value)
    world.neutron.switch['tenant'] = 'error'
    node = ops.RAMDISK.enroll(world, network_interface='neutron')
    ops.RAMDISK.start(node)
    world.run(60)
    assert (node.state, ops.RAMDISK.boots(node)) == ('deploy failed', [])
    assert 'Tried 4 times' in node.record.last_error

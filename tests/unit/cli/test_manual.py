"""Each command that the manual prints is one that the program takes."""

import pathlib
import re
import shlex

import pytest

from ironic_neutron_sync.cli import main

ROOT = pathlib.Path(__file__).parents[3]
PAGES = [ROOT / 'README.md', *(ROOT / 'doc/source').rglob('*.rst')]
COMMANDS = {
    line
    for page in PAGES
    for line in re.findall(
        r'\$ ironic-neutron-sync ([^#>\n]+)',
        page.read_text().replace('\\\n', ''),
    )
}


@pytest.mark.parametrize('line', sorted(COMMANDS))
def test_a_command_of_the_manual_is_understood(line):
    app = main.Application()
    _, rest = app.parser.parse_known_args(shlex.split(line))
    command, name, arguments = app.command_manager.find_command(rest)
    parser = command(app, None).get_parser(name)
    assert parser.parse_known_args(arguments)[1] == []

"""Find misspelt or misplaced options, which oslo.config silently ignores."""

from collections.abc import Iterator, Sequence
import os

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.model import explain

_OURS = [opt.name for opt in (*conf.OPTS, *conf.OVN_OPTS)]
_LISTED = f'The options are {", ".join(_OURS)}.'
# The right section for each of the main options. "mode" and "timeout" are left
# out, as other sections have options with those names.
_HOMES = {
    'enabled_network_interfaces': 'DEFAULT',
    'default_network_interface': 'DEFAULT',
    'middleware': 'api',
    'gate_stock_interfaces': conf.GROUP,
    'bind_concurrency': conf.GROUP,
    'bind_retries': conf.GROUP,
    'stale_bindings': conf.GROUP,
}


def ignored(config: cfg.ConfigOpts) -> verdicts.Verdicts:
    for section, names in config_files.sections(config):
        yield from _in_section(section, names)
    prefix = f'OS_{conf.GROUP.upper()}_'
    variables = [f'{prefix}_{name.upper()}' for name in _OURS]
    for name in os.environ:
        if name.upper().startswith(prefix) and name not in variables:
            yield verdicts.fail(
                f'The variable {explain.plain(name)} is ignored.',
                f'Name it like {variables[0]}.',
            )


def _in_section(section: str, names: Sequence[str]) -> verdicts.Verdicts:
    # Case does not matter in a section's name, except in this one.
    read_as = section if section == 'DEFAULT' else section.lower()
    shown = f'[{explain.plain(section)}]'
    if _tidy(section) == conf.GROUP != read_as:
        yield verdicts.fail(
            f'The section {shown} is ignored.', f'Name it [{conf.GROUP}].'
        )
        return
    for name, remedy in _strays(read_as, names):
        yield verdicts.fail(
            f'{shown}{explain.plain(name)} is ignored.', remedy
        )


def _strays(section: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        home = _HOMES.get(_tidy(name))
        if home and (section, name) != (home, _tidy(name)):
            yield name, f'Write it as {_tidy(name)}, under [{home}].'
        elif section == conf.GROUP and name not in _OURS:
            yield name, _LISTED


def _tidy(name: str) -> str:
    return '_'.join(name.lower().replace('-', ' ').split())

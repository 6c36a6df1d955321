"""``check``: is this host's Ironic set up for the plugin?"""

import argparse
from collections.abc import Iterable, Iterator
import importlib
import importlib.metadata
import sys

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import releases
from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import config_checks
from ironic_neutron_sync.cli import config_files
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli import service_checks
from ironic_neutron_sync.cli import verdicts

_Checks = Iterator[tuple[str, Iterable[verdicts.Verdict]]]


class Check(base.Table):
    """Check ironic.conf and the services that it names; change nothing."""

    columns = ('Check', 'Result', 'Detail', 'Remedy')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        # One list, since the order decides which value wins.
        for flag, what in ('--config-file', 'FILE'), ('--config-dir', 'DIR'):
            parser.add_argument(
                flag,
                dest='sources',
                action='append',
                default=[],
                type=f'{flag}={{}}'.format,
                metavar=what,
                help='as given to Ironic; can be repeated',
            )
        parser.add_argument(
            '--neutron-config-file',
            action='append',
            metavar='FILE',
            help="also check Neutron's notifier; can be repeated",
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        rows = []
        with progress.shown('Loading Ironic') as say:
            for name, check in _checks(args):
                say(f'Checking: {name}')
                rows += [(name, *verdict) for verdict in _run(check)]
        if any(row[1] == 'fail' for row in rows):
            self.code = failures.Exit.NO
        return rows


def _checks(args: argparse.Namespace) -> _Checks:
    release = _load_ironic()
    yield 'release', [release]
    if release.result == 'fail':
        return
    config = cfg.CONF
    config_files.load(config, 'ironic', args.sources)
    paths = args.neutron_config_file
    neutron_config = config_files.neutron(paths) if paths else None
    yield 'interfaces', config_checks.interfaces(config)
    yield 'default', config_checks.default_interface(config)
    yield 'middleware', config_checks.middleware(config, releases.installed())
    yield 'options', config_checks.spelling(config)
    try:
        settings = conf.load(config)
    except conf.BadSetting as exc:
        remedy = 'Correct it: the conductor will not start.'
        yield 'options', [verdicts.fail(failures.quote(exc), remedy)]
    else:
        yield 'mode', config_checks.mode(config, settings)
        yield 'timeouts', config_checks.timeouts(config, settings)
    yield 'parking', config_checks.parking(config)
    yield 'neutron', service_checks.neutron(config)
    if neutron_config is not None:
        yield 'notifier', service_checks.notifier(neutron_config)


def _load_ironic() -> verdicts.Verdict:
    """Import Ironic, which registers its options and their defaults."""
    try:
        # The rest of Ironic can be imported only after this.
        importlib.import_module('ironic.command')
        major = releases.installed()
        importlib.import_module('ironic_neutron_sync.plugin.seams').verify()
    except ImportError as exc:
        return verdicts.fail(
            f'Ironic cannot be imported by {sys.executable}: {exc}.',
            "Install ironic-neutron-sync in the conductor's own environment "
            'or container, and run this there.',
        )
    except releases.UnsupportedIronic as exc:
        return verdicts.fail(str(exc), 'Do not enable the plugin here.')
    version = importlib.metadata.version('ironic')
    series = releases.SUPPORTED[major]
    return verdicts.ok(f'Ironic {version} ({series}) is supported.')


def _run(check: Iterable[verdicts.Verdict]) -> Iterator[verdicts.Verdict]:
    """oslo.config finds a bad value only when the option is read."""
    try:
        yield from check
    except cfg.NoSuchOptError:
        # Its own text quotes what follows the $, often part of a password.
        yield verdicts.fail(
            'A value has a "$" that names no option.', 'Write it as "$$".'
        )
    except cfg.Error as exc:
        yield verdicts.fail(failures.quote(exc), 'Correct the value.')

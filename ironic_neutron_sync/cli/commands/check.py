"""``check``: is this host's Ironic set up for the plugin?"""

import argparse
from collections.abc import Generator, Iterable, Iterator
import importlib
import sys

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import releases
from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.checks import boot_checks
from ironic_neutron_sync.cli.checks import config_checks
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import neutron_checks
from ironic_neutron_sync.cli.checks import notifier_checks
from ironic_neutron_sync.cli.checks import ovn_checks
from ironic_neutron_sync.cli.checks import spelling
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.neutron import redaction


class Check(base.Table):
    """Check ironic.conf and the services that it names; change nothing."""

    columns = ('Check', 'Result', 'Detail', 'Remedy')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        _add_sources(parser, 'ironic', '', 'as given to Ironic')
        _add_sources(
            parser, 'neutron', 'neutron-', "also check Neutron's notifier"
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


def _add_sources(
    parser: argparse.ArgumentParser, dest: str, prefix: str, text: str
) -> None:
    # Collect files and directories in one list, as their order matters.
    for kind in 'file', 'dir':
        parser.add_argument(
            f'--{prefix}config-{kind}',
            dest=dest,
            action='append',
            default=[],
            type=f'--config-{kind}={{}}'.format,
            metavar=kind.upper(),
            help=f'{text}; can be repeated',
        )


def _checks(args: argparse.Namespace) -> verdicts.Checks:
    release = _load_ironic()
    yield 'release', [release]
    if release.result == 'fail':
        return
    quirks = releases.installed()
    config = config_files.ironic(args.ironic)
    notifier = config_files.neutron(args.neutron) if args.neutron else None
    settings = yield from _of_the_files(config, quirks)
    yield from neutron_checks.rows(config, settings)
    if settings and settings.ovn:
        yield 'ovn', ovn_checks.databases(settings.ovn)
    if notifier is not None:
        yield from notifier_checks.rows(notifier, quirks)


def _of_the_files(
    config: cfg.ConfigOpts, quirks: releases.Quirks
) -> Generator[verdicts.Check, None, conf.Settings | None]:
    """Yield the checks of the files; return our settings, if valid."""
    settings = None
    yield 'options', spelling.ignored(config)
    try:
        settings = conf.load(config)
    except conf.BadSetting as exc:
        remedy = (
            'Correct it: the conductor will not start. A comment needs a line '
            'of its own, and an indented line continues the value above it.'
        )
        yield 'options', [verdicts.fail(redaction.quote(exc), remedy)]
    # While the options cannot be read, give no advice that depends on them.
    gating = settings is None or settings.gate_stock_interfaces
    yield 'interfaces', config_checks.interfaces(config, gating)
    if settings:
        yield 'gating', config_checks.gating(config, settings)
    yield 'default', config_checks.default_interface(config, gating)
    yield 'middleware', config_checks.middleware(config, quirks)
    if settings:
        yield 'mode', config_checks.mode(config, settings)
        yield 'timeouts', config_checks.timeouts(config, settings)
    yield 'parking', config_checks.parking(config)
    yield 'dhcp', boot_checks.dhcp(config)
    yield 'script', boot_checks.script(config)
    if settings:
        yield 'boot', boot_checks.repeats(config, settings)
    return settings


def _load_ironic() -> verdicts.CheckVerdict:
    """Import Ironic, which registers its options and their defaults."""
    try:
        quirks = releases.installed()
        # The rest of Ironic can be imported only after this. With eventlet it
        # is not needed, and would patch modules that are already in use.
        if not quirks.eventlet:
            importlib.import_module('ironic.command')
        importlib.import_module(
            'ironic_neutron_sync.plugin.compat.seams'
        ).verify()
    except ImportError as exc:
        return verdicts.fail(
            f'Ironic cannot be imported by {sys.executable}: {exc}.',
            "Install ironic-neutron-sync in the conductor's own environment "
            'or container, and run this there.',
        )
    except releases.UnsupportedIronic as exc:
        return verdicts.fail(str(exc), 'Do not enable the plugin here.')
    if warning := releases.untested():
        return verdicts.warn(
            warning, 'Try one node first, or upgrade ironic-neutron-sync.'
        )
    return verdicts.ok(
        f'Ironic {releases.version()} ({quirks.series}) is supported.'
    )


def _run(
    check: Iterable[verdicts.CheckVerdict],
) -> Iterator[verdicts.CheckVerdict]:
    """Run a check, and report a bad value that oslo.config finds in it."""
    try:
        yield from check
    except cfg.NoSuchOptError:
        # Do not show the error: it quotes the text after the $, which is often
        # part of a password.
        yield verdicts.fail(
            'A value has a "$" that names no option.', 'Write it as "$$".'
        )
    except cfg.Error as exc:
        yield verdicts.fail(redaction.quote(exc), 'Correct the value.')

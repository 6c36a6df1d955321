"""Read a service's configuration with the parser that the service uses."""

from collections.abc import Iterator, Sequence
import os
import re
from typing import Any

from keystoneauth1 import loading
from oslo_config import cfg

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.neutron import redaction

# Neutron registers auth_type before it reads its files, so auth_section can
# name only a section that has credentials of its own.
_NEUTRON_LOGINS = (
    'ironic',
    'nova',
    'placement',
    'designate',
    'keystone_authtoken',
)


def ironic(args: Sequence[str]) -> cfg.ConfigOpts:
    """``args`` are ``--config-file=`` and ``--config-dir=``, in order."""
    _load(
        cfg.CONF,
        args,
        'ironic',
        prog='ironic-conductor',
        default_config_files=_variable('IRONIC_CONFIG_FILE'),
        default_config_dirs=_variable('IRONIC_CONFIG_DIR'),
    )
    if not (args or cfg.CONF.config_file or any(sections(cfg.CONF))):
        raise failures.CommandError(
            'No ironic.conf is in the usual places. Give --config-file.'
        )
    return cfg.CONF


def neutron(args: Sequence[str]) -> cfg.ConfigOpts:
    """The notifier's options, which can be read without Neutron installed."""
    config = cfg.ConfigOpts()
    config.register_opt(
        cfg.BoolOpt('enable_notifications', default=False), 'ironic'
    )
    config.register_opt(cfg.StrOpt('state_path', default='/var/lib/neutron'))
    for group in _NEUTRON_LOGINS:
        loading.register_auth_conf_options(config, group)
    loading.register_session_conf_options(config, 'ironic')
    loading.register_adapter_conf_options(config, 'ironic')
    _load(config, args, 'neutron', prog='neutron-server')
    # Register each [DEFAULT] option, since a value can refer to one, as in
    # "$bind_host".
    for section, names in sections(config):
        if section == 'DEFAULT':
            config.register_opts(
                [
                    cfg.StrOpt(name)
                    for name in names
                    if re.fullmatch(r'[a-z]\w*', name) and name not in config
                ]
            )
    return config


def _variable(name: str) -> list[str] | None:
    return [os.environ[name]] if os.environ.get(name) else None


def _load(
    config: cfg.ConfigOpts, args: Sequence[str], project: str, **how: Any
) -> None:
    try:
        config(list(args), project=project, **how)
    except cfg.ConfigFileParseError as exc:
        # Do not show the error's text: it quotes the line, which may hold a
        # password.
        line = getattr(exc.__context__, 'lineno', '?')
        raise failures.CommandError(
            f'{redaction.quote(exc.config_file)}, line {line}, is not a '
            '[section], an "option = value" or a comment, so the service '
            'cannot read it either. If it looks right, check for leading '
            'spaces, a comment after a [section], and a byte order mark.'
        ) from None
    except UnicodeDecodeError as exc:
        raise failures.CommandError(
            f'A configuration file of {project} is not in {exc.encoding}, the '
            'encoding of this locale. Save it as UTF-8, and run this and the '
            'service in a UTF-8 locale.'
        ) from None
    except (cfg.Error, OSError) as exc:
        raise failures.CommandError(redaction.quote(exc)) from None


def sections(config: cfg.ConfigOpts) -> Iterator[tuple[str, list[str]]]:
    """Each section of the loaded files, with the names that it sets."""
    # oslo.config has no public way to list options that nobody registered.
    assert config._namespace is not None
    for parsed in config._namespace._parsed:
        for section, options in parsed.items():
            yield section, list(options)


def option(
    config: cfg.ConfigOpts, group: str, name: str, default: Any = None
) -> Any:
    """Read an option that some releases or auth types do not have."""
    known = group in config and name in config[group]
    return config[group][name] if known else default

"""Read a service's configuration with the parser that the service uses."""

from collections.abc import Iterator, Sequence

from keystoneauth1 import loading
from oslo_config import cfg

from ironic_neutron_sync.cli import failures


def load(config: cfg.ConfigOpts, project: str, args: Sequence[str]) -> None:
    """``args`` are ``--config-file=`` and ``--config-dir=``, in order."""
    try:
        config(list(args), project=project, prog=project)
    except cfg.ConfigFileParseError as exc:
        # Its own text quotes the line, which may hold a password.
        line = getattr(exc.__context__, 'lineno', '?')
        raise failures.Failure(
            f'{failures.quote(exc.config_file)}, line {line}, is not a '
            '[section], an "option = value" or a comment, so the service '
            'cannot read it either. If it looks right, check for leading '
            'spaces and a byte order mark.'
        ) from None
    except UnicodeDecodeError as exc:
        raise failures.Failure(
            f'A configuration file of {project} is not in {exc.encoding}, the '
            'encoding of this locale. Save it as UTF-8.'
        ) from None
    except (cfg.Error, OSError) as exc:
        raise failures.Failure(failures.quote(exc)) from None
    if not args and not config.config_file:
        raise failures.Failure(
            f'No {project}.conf is in the usual places. Give --config-file.'
        )


def sections(config: cfg.ConfigOpts) -> Iterator[tuple[str, list[str]]]:
    """Each section of the loaded files, with the names that it sets."""
    # oslo.config has no public way to list options that nobody registered.
    assert config._namespace is not None
    for parsed in config._namespace._parsed:
        for section, options in parsed.items():
            yield section, list(options)


def neutron(paths: Sequence[str]) -> cfg.ConfigOpts:
    """The notifier's options, which can be read without Neutron installed."""
    config = cfg.ConfigOpts()
    config.register_opt(
        cfg.BoolOpt('enable_notifications', default=False), 'ironic'
    )
    loading.register_auth_conf_options(config, 'ironic')
    loading.register_session_conf_options(config, 'ironic')
    loading.register_adapter_conf_options(config, 'ironic')
    load(config, 'neutron', [f'--config-file={path}' for path in paths])
    return config

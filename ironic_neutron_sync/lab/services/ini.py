"""A service's configuration file."""

import configparser
import pathlib

from ironic_neutron_sync.lab import settings


class ConfigFile:
    """Options in layers, the last of which wins."""

    def __init__(self, path: pathlib.Path, *layers: settings.Options) -> None:
        self.path = path
        self.options: dict[str, dict[str, object]] = {}
        self.update(*layers)

    def update(self, *layers: settings.Options) -> None:
        """Rewrite the file. None removes an option."""
        self.options = settings.merged(self.options, *layers)
        parser = configparser.ConfigParser(interpolation=None)
        for section, options in self.options.items():
            parser[section] = {
                name: str(value)
                for name, value in options.items()
                if value is not None
            }
        with self.path.open('w', encoding='utf-8') as file:
            parser.write(file)

"""A machine's state, in files that the simulated ipmitool shares."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import os
import pathlib

from ironic_neutron_sync.lab import journal

#: Followed by the node's id, this is the host name of its smart NICs.
SMART_NIC_PREFIX = 'smartnic-'


class Machine:
    def __init__(self, root: pathlib.Path, node: str) -> None:
        self.node = node
        self._root = root
        self._files = root / 'machines' / node

    def build(self, macs: Sequence[str]) -> None:
        self._files.mkdir(parents=True)
        (self._files / 'macs').write_text('\n'.join(macs))
        (self._files / 'power').write_text('off\n')
        for name in ('boot', 'lasting'):
            (self._files / name).write_text(f'{"disk":8}\n')

    @property
    def macs(self) -> list[str]:
        return self._read('macs').split()

    @property
    def powered(self) -> bool:
        return self._read('power') == 'on'

    @property
    def power_changed_at(self) -> float:
        return (self._files / 'power').stat().st_mtime

    @property
    def boot_device(self) -> str:
        return self._read('boot')

    @property
    def boot_script(self) -> str:
        """What iPXE or PXE would fetch, or nothing. It leaves no sign."""
        return self._read_script(os.O_NOATIME)

    @property
    def agent_paused(self) -> bool:
        return (self._files / 'paused').exists()

    def set_power(self, state: str) -> None:
        """Switch 'on' or 'off' without Ironic knowing."""
        self._overwrite('power', f'{state:3}\n')
        journal.Journal(self._root).write(
            'power', node=self.node, state=state, device=self.boot_device
        )

    def set_boot_device(self, device: str) -> None:
        self._overwrite('boot', f'{device:8}\n')

    def journal_commands(self) -> None:
        """Record each IPMI command from now on, at the cost of a fork each."""
        (self._files / 'journalled').touch()

    @contextlib.contextmanager
    def bmc_stalled(self) -> Iterator[Callable[[], bool]]:
        """Block IPMI commands. Yields a check of whether one has arrived."""
        (self._files / 'stalled').touch()
        try:
            yield (self._files / 'called').exists
        finally:
            (self._files / 'stalled').unlink()

    def pause_agent(self) -> None:
        """Keep the ramdisk from calling Ironic, now and at later boots."""
        (self._files / 'paused').touch()

    def resume_agent(self) -> None:
        (self._files / 'paused').unlink(missing_ok=True)

    def lose_boots(self, count: int = 1) -> None:
        """In its next network boots, fetch no script and start no ramdisk."""
        (self._files / 'losses').write_text(str(count))

    def leave_fetch_to_guest(self) -> None:
        """For a machine with real firmware, which fetches for itself."""
        (self._files / 'guest').touch()

    def boot_from_network(self) -> str:
        """Do the firmware's part. Return the script, if it was fetched."""
        if (self._files / 'guest').exists():
            return self.boot_script
        script, losses = '', self._files / 'losses'
        if losses.exists() and (left := int(self._read('losses'))):
            self.lose_boots(left - 1)
        else:
            script = self._read_script()
        journal.Journal(self._root).write(
            'script', node=self.node, fetched=bool(script)
        )
        return script

    def _read_script(self, flags: int = 0) -> str:
        # In a cluster each conductor has a directory of its own.
        scripts = (
            script
            for place in ('http', 'http/*', 'tftp', 'tftp/*')
            for script in self._root.glob(f'{place}/{self.node}/config')
        )
        try:
            newest = max(
                scripts, key=lambda each: each.stat().st_mtime, default=None
            )
            if newest is None:
                return ''
            with open(os.open(newest, os.O_RDONLY | flags)) as file:
                return file.read()
        except FileNotFoundError:
            return ''

    def _read(self, name: str) -> str:
        return (self._files / name).read_text().strip()

    def _overwrite(self, name: str, text: str) -> None:
        # Write in place and at a fixed width, so no reader finds it empty.
        with (self._files / name).open('r+') as file:
            file.write(text)

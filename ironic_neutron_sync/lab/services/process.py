"""Child processes that cannot outlive the process that started them."""

from collections.abc import Callable, Mapping, Sequence
import contextlib
import os
import pathlib
import signal
import subprocess

from ironic_neutron_sync.lab import waiting

# Kills a service's process group when its own input closes. That happens when
# this process dies, for any reason.
_GUARD = ('sh', '-c', 'read -r _; kill -s KILL -- "-$1"', 'guard')


class Service:
    """One command with its descendants and its log."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | pathlib.Path],
        *,
        log: pathlib.Path,
        env: Mapping[str, str],
        ready: Callable[[], bool] = lambda: True,
    ) -> None:
        self.name = name
        self.log = log
        self._command = command
        self._env = env
        self._ready = ready
        self._stopping = False
        self._log_start = 0
        self._guard: subprocess.Popen[bytes] | None = None
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def output(self) -> str:
        """What the service has logged since it was last started."""
        logged = self.log.read_bytes()[self._log_start :]
        return logged.decode(errors='replace')

    def start(self, *, wait: bool = True) -> None:
        """Start the service unless it is running."""
        if self._process is None:
            self._spawn()
        if wait:
            waiting.until(
                self._ready,
                f'{self.name} to start',
                timeout=300,
                check=self.check,
                explain=self._tail,
            )

    def run(self) -> None:
        """Run a command that ends by itself."""
        self._spawn()
        self._await_end(300)
        status = self._status()
        self.kill()
        if status:
            raise self._failure(status)

    def check(self) -> None:
        """Raise if the service has ended without being asked to."""
        if not self._stopping and (status := self._status()) is not None:
            raise self._failure(status)

    def stop(self, timeout: float = 90) -> None:
        """Send SIGTERM, as an init system would, and wait for the end."""
        if self.pid is None:
            return
        self._stopping = True
        try:
            self.thaw()
            os.kill(self.pid, signal.SIGTERM)
            self._await_end(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        self._stopping = True
        self._signal_group(signal.SIGKILL)
        for child in filter(None, (self._guard, self._process)):
            child.kill()
            child.communicate()
        self._guard = self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        self._signal_group(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_group(signal.SIGCONT)

    def sighup(self) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGHUP)

    def _spawn(self) -> None:
        with self.log.open('ab') as log:
            self._log_start = log.tell()
            try:
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.log.parent,
                    env=self._env,
                    start_new_session=True,
                )
            except OSError as error:
                raise waiting.LabError(
                    f'Cannot start {self.name}: {error}'
                ) from error
        self._guard = subprocess.Popen(
            [*_GUARD, str(self.pid)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._stopping = False

    def _status(self) -> int | None:
        # Do not reap the process here. Until kill() does, no other process
        # can be given its id or its group's id.
        if (pid := self.pid) is None:
            return None
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return end.si_status if end else None

    def _await_end(self, timeout: float) -> None:
        waiting.until(
            lambda: self._status() is not None,
            f'{self.name} to end',
            timeout=timeout,
            explain=self._tail,
        )

    def _signal_group(self, number: signal.Signals) -> None:
        if self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def _failure(self, status: int) -> waiting.LabError:
        return waiting.LabError(
            f'{self.name} exited with status {status}. {self._tail()}'
        )

    def _tail(self) -> str:
        lines = self.log.read_text(errors='replace').splitlines()[-25:]
        return '\n'.join([f'The end of {self.log}:', *lines])

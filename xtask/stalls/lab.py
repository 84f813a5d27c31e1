"""A folder, processes and cgroups that last for one run."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

NOBODY = 65534
CGROUPS = Path("/sys/fs/cgroup")


class UnavailableError(Exception):
    """This machine lacks what a run needs."""


class Lab(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        # /tmp may be in memory, where nothing waits for a disk.
        folder = tempfile.TemporaryDirectory(prefix="ringscope-stalls-", dir="/var/tmp")
        self.dir = Path(self.enter_context(folder))
        self.dir.chmod(0o1777)

    def start(
        self, *argv: str | Path, user: int | None = None, piped: bool = False
    ) -> "subprocess.Popen[bytes]":
        """Starts a program in a process group of its own, which is killed at the end."""
        log = self.enter_context((self.dir / "log").open("ab"))
        process = subprocess.Popen(
            argv,
            cwd=self.dir,
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE if piped else log,
            stderr=log,
            bufsize=0,
            user=user,
            group=user,
            start_new_session=True,
        )
        self.callback(end, process)
        return process

    def run(self, *argv: str | Path, user: int | None = None) -> None:
        if self.start(*argv, user=user).wait(timeout=120) != 0:
            raise RuntimeError(f"{argv} failed:\n{(self.dir / 'log').read_text()}")

    def shell(self, script: str) -> None:
        self.run("sh", "-ec", script)

    def cgroup(self, controller: str, file: str, pid: int) -> Path:
        """Moves a process to a new cgroup that has `file`, in version 1 or 2."""
        for root in (CGROUPS / controller, CGROUPS / "unified", CGROUPS):
            if (root / "cgroup.procs").exists():
                group = root / self.dir.name
                group.mkdir()
                if (group / file).exists():
                    self.callback(remove_cgroup, group)
                    (group / "cgroup.procs").write_text(str(pid))
                    return group
                group.rmdir()
        raise UnavailableError(f"no cgroup has {file}")


def end(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        # PostgreSQL's children have groups of their own, and it ends them on SIGQUIT.
        if str(process.args).find("bin/postgres") >= 0:
            process.send_signal(signal.SIGQUIT)
            process.wait()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def remove_cgroup(group: Path) -> None:
    for pid in (group / "cgroup.procs").read_text().split():
        (group.parent / "cgroup.procs").write_text(pid)
    group.rmdir()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def retry(attempt: Callable[[], object]) -> None:
    """Until a server answers."""
    for _ in range(600):
        with contextlib.suppress(OSError):
            attempt()
            return
        time.sleep(0.1)
    attempt()

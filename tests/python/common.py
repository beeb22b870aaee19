"""What the checks share."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from collections.abc import Callable
from pathlib import Path


def scratch_files() -> list[str]:
    """Those that this process has open under TMPDIR. They have no names to list."""
    links = [os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir()]
    return [link for link in links if link.startswith(os.path.abspath("scratch") + "/")]


def eventually(condition: Callable[[], object]) -> None:
    """The limit only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def write_lines(path: str, count: int) -> list[bytes]:
    draw = random.Random(1)
    lines = [b"%016x%s\n" % (draw.getrandbits(64), b"." * 183) for _ in range(count)]
    Path(path).write_bytes(b"".join(lines))
    return lines


def python(program: str, **settings: object) -> subprocess.Popen[str]:
    # A shell's background job starts with SIGINT ignored.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(program)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **(pipes | settings))


class Case(unittest.TestCase):
    """Each check has a directory of its own, with an empty "scratch" in it."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(directory.name)
        os.mkdir("scratch")

    def finish(self, child: subprocess.Popen[str]) -> tuple[int, str, str]:
        self.addCleanup(child.kill)
        out, err = child.communicate(timeout=240)
        return child.returncode, out, err

    def interrupt(self, program: str) -> tuple[int, str, str]:
        """Presses Ctrl-C once the program has printed a line."""
        child = python(program)
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        return self.finish(child)

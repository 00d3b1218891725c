"""How the benchmarks run a program, and print what they find."""

import collections
import contextlib
import fcntl
import os
import pathlib
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

MIB = 1 << 20
Cost = collections.namedtuple("Cost", "wall_s cpu_s peak_bytes")


class Unavailable(Exception):
    """A part cannot run on this machine."""


def row(name, value, beside="", target=None, holds=None):
    verdict = "" if target is None else f"{target:<16}{'ok' if holds else 'MISSED'}"
    print(f"  {name:<34}{value:>11}  {beside:<30}{verdict}".rstrip(), flush=True)


def ratio(name, ours, theirs, unit, limit):
    row(name, f"{ours / theirs:.3f} x", f"{ours:.4g} / {theirs:.4g} {unit}", f"at most {limit} x",
        ours <= limit * theirs)


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def status_bytes(pid, field):
    """A size from /proc/PID/status: VmRSS, or VmHWM for the peak."""
    return int(re.search(rf"{field}:\s+(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def command_of(pid):
    return pathlib.Path(f"/proc/{pid}/cmdline").read_bytes()


def reap(process, started):
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak)


def run(argv):
    """Runs to the end. The peak is never below this interpreter's own, which a child inherits."""
    started = time.monotonic()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    cost = reap(process, started)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv)
    return cost


@contextlib.contextmanager
def background(argv, **options):
    """Runs in a process group of its own, which is killed at the end."""
    process = subprocess.Popen(argv, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Screen:
    """A program in a pseudo-terminal that draws nothing, so that it costs nothing."""

    def __init__(self, argv, env=None, stdin=None, size=(40, 120)):
        self.terminal, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        self.byte_count = 0
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            argv, stdin=stdin or inner, stdout=inner, stderr=inner, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **(env or {})})
        os.close(inner)
        self.recent = b""
        self.peak_bytes = 0

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.process.returncode is None:
            self.process.kill()
            self.process.wait()
        os.close(self.terminal)

    def read(self, seconds):
        """Returns whether anything came within that time."""
        if not select.select([self.terminal], [], [], max(seconds, 0))[0]:
            return False
        try:
            data = os.read(self.terminal, 1 << 16)
        except OSError:
            data = b""
        if not data:
            raise EOFError(f"{self.process.args[0]} ended after: {self.recent[-400:]!r}")
        self.byte_count += len(data)
        self.recent = self.recent[-4096:] + data
        return True

    def read_for(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.read(min(deadline - time.monotonic(), 0.005))
            self.note_memory()

    def note_memory(self):
        """Its helpers count with what is their own, since they share its libraries."""
        pid = self.process.pid
        with contextlib.suppress(OSError, TypeError):  # it is no Linux, or a helper has just gone
            helpers = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            # Between fork and exec, all of a child's memory is still its parent's.
            helpers = [helper for helper in helpers if command_of(helper) != command_of(pid)]
            if helpers:
                self.peak_bytes = max(self.peak_bytes, status_bytes(pid, "VmRSS") +
                                      sum(status_bytes(helper, "RssAnon") for helper in helpers))

    def wait_for(self, pattern):
        """Returns the seconds from the start until the pattern was drawn."""
        while not re.search(pattern, self.recent):
            if time.monotonic() - self.started > 120:
                raise TimeoutError(f"no {pattern} in {self.recent[-400:]!r}")
            self.read(1)
        return time.monotonic() - self.started

    def press(self, key):
        os.write(self.terminal, key)

    def quit(self):
        peak = status_bytes(self.process.pid, "VmHWM") if sys.platform == "linux" else None
        with contextlib.suppress(EOFError):
            while True:
                self.press(b"q")
                self.read_for(0.5)
        cost = reap(self.process, self.started)
        return cost._replace(peak_bytes=max(peak or cost.peak_bytes, self.peak_bytes))

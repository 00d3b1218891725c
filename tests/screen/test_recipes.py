"""Runs the commands and keys of docs/recipes.md as they stand there, on real programs."""

import os
import re
import shutil
import subprocess
import sys

from harness import SOURCE, XCTOP, Case

VIEWER = """
import itertools, os, time
feed = open(os.environ["XCTOP_FRAMES"], "w")
for frame in itertools.count(1):
    time.sleep(0.016 if frame % 60 else 0.15)
    print(time.monotonic_ns(), file=feed, flush=True)
"""


class Recipes(Case):
    def setUp(self):
        super().setUp()
        self.need_perf()
        tools = self.folder / "bin"
        tools.mkdir()
        (tools / "xctop").symlink_to(XCTOP)
        (tools / "sudo").symlink_to(shutil.which("env"))
        self.env["PATH"] = f"{tools}:{os.environ['PATH']}"
        self.app = self.folder.name  # in place of Viewer, which a test beside this one may also run

    def recipe(self, title):
        """Returns its commands and its keys."""
        text = (SOURCE / "docs" / "recipes.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
        commands = re.search(r"```sh\n(.*?)```", text, re.S)[1].replace("Viewer", self.app)
        return commands, re.findall(r"^\| `(\w+)` \|", text, re.M)

    def follow(self, title, *sights):
        """`sights` are what must show at the start, and after each key."""
        commands, keys = self.recipe(title)
        self.assertEqual(len(keys), len(sights) - 1)
        screen = self.screen("-c", "exec " + commands, program="sh")
        screen.wait_for(sights[0])
        for key, sight in zip(keys, sights[1:]):
            screen.press(key)
            screen.wait_for(sight)

    def start(self, *argv):
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def script(self, name, command):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (self.folder / name).chmod(0o755)

    def test_it_is_slow(self):
        self.need("objdump", "addr2line")
        self.start(self.compile(self.app, "shade.c", "-O2", "-g", "-fno-omit-frame-pointer"), *["longer"] * 5000)
        self.follow("It is slow", r"Symbol.*\n.*% .* mix \(inlined\)", r"\A(?![\s\S]*libc)", r"Callers[\s\S]*shade",
                    r"% +4 +a = ", r"Flame graph.*\n.main", "wall")

    def test_it_hangs(self):
        self.start(self.compile(self.app, "waiters.c", "-O2", "-pthread"), "deadlock", "0")
        self.follow("It hangs", "deadlock", r"(deposit|audit).*lock", r"pthread_mutex_lock")

    def test_it_stutters(self):
        (self.folder / "viewer.py").write_text(VIEWER)
        self.script("viewer", f"{sys.executable} -S viewer.py")
        self.follow("It stutters", "▼", r"hitch +\d+ ms[\s\S]*main thread on CPU", r"Count")

    def test_the_build_is_slow(self):
        self.need("make", "cc")
        shutil.copy(SOURCE / "tests" / "data" / "programs" / "waiters.c", self.folder / "slowest.c")
        (self.folder / "small.c").write_text("int small;\n")
        (self.folder / "Makefile").write_text("CFLAGS = -O2\nall: slowest.o small.o\n")
        self.follow("The build is slow", "exited", r"Command.*\n.* slowest\.c", r"process .*slowest\.c")

    def test_did_my_change_help(self):
        self.compile("spenders", "spenders.c", "-O0", "-pthread")
        self.script("old/parse", "./spenders briefly 200")
        self.script("parse", "./spenders briefly 50")
        done = self.xctop("-ec", self.recipe("Did my change help?")[0], program="sh")
        self.assertRegex(done.stdout, r"(?m)^change -\d+ ms a run, 0\.\d+ times the baseline")

"""`xctop -- CMD`: what the command gets, and that nothing of it is left."""

import json
import os
import plistlib
import pwd
import shlex
import signal
import subprocess
import sys

from harness import PATIENCE, XCTOP, Case, environment, through_sample, wait_until

# It ignores SIGTERM, as does its child. Both pids and the feed's path are written last of all.
STUBBORN = 'trap "" TERM; sleep 300 & echo $$ $! "$XCTOP_FRAMES" >new; mv new started; wait'

# Linux holds a command before its exec, so a failure there is the command's own. A Mac holds it after.
STATUS_OF_A_FAILED_EXEC = 126 if sys.platform == "linux" else 1


def state_of(pid):
    """The letter that ps shows, or "" once the process has ended."""
    done = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return done.stdout.strip()[:1].replace("Z", "")


class Launch(Case):
    def setUp(self):
        super().setUp()
        self.source = self.need_sampler()

    def launch(self, *arguments, **keywords):
        return self.xctop(*self.source, *arguments, **keywords)

    def shell(self, script, *options, **keywords):
        return self.launch("--json", "--summary", *options, "--", "sh", "-c", script, **keywords)

    def program(self, name, script):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)

    def start_stubborn(self):
        self.need("ps")
        xctop = subprocess.Popen([XCTOP, *self.source, "-b", "--", "sh", "-c", STUBBORN], cwd=self.folder,
                                 env=environment(self.env), stdin=subprocess.DEVNULL,
                                 stdout=subprocess.DEVNULL)
        self.addCleanup(xctop.wait)
        self.addCleanup(xctop.kill)
        wait_until((self.folder / "started").exists, "the command to start")
        *pids, feed = (self.folder / "started").read_text().split(maxsplit=2)
        self.assertTrue(os.path.exists(feed.strip()))
        return xctop, pids, feed.strip()

    def expect_nothing_left_after(self, number):
        xctop, pids, feed = self.start_stubborn()
        xctop.send_signal(number)
        xctop.wait(PATIENCE)
        wait_until(lambda: not any(map(state_of, pids)), "the command and its child to end")
        self.assertFalse(os.path.exists(feed))

    def test_a_hangup_ends_the_whole_group(self):
        self.expect_nothing_left_after(signal.SIGHUP)

    def test_so_does_sigkill(self):
        self.expect_nothing_left_after(signal.SIGKILL)

    def test_the_status_is_the_commands_only_if_it_ended_by_itself(self):
        self.shell("exit 3", status=3)
        self.shell("kill -9 $$", status=137)
        self.shell("sleep 300", "--duration", "0.1", status=0)

    def test_output_goes_to_stderr_and_never_blocks(self):
        done = self.shell("head -c 3000000 /dev/zero | tr '\\0' x; echo fin >/dev/stderr")
        self.assertEqual(json.loads(done.stdout)["source"], self.sampler)
        self.assertIn("fin\n", done.stderr)
        self.assertGreaterEqual(done.stderr.count("x"), 3000000)

    def test_it_has_default_signals_and_none_of_our_descriptors(self):
        done = self.launch("--summary", "--repeat", "2", "--", self.compile("heir", "heir.c"))
        self.assertEqual([line for line in done.stderr.splitlines() if line.startswith("inherited")],
                         ["inherited descriptor 0", "inherited descriptor 1", "inherited descriptor 2"] * 2)

    def test_input_and_output_files_serve_every_run(self):
        (self.folder / "in put").write_text("line\n")
        (self.folder / "out put").write_text("what was there before\n")
        self.shell("cat", "--repeat", "3", "--target-stdin", "in put", "--target-stdout", "out put")
        self.assertEqual((self.folder / "out put").read_text(), "line\n" * 3)
        self.assertIn("piped", self.shell("cat", stdin=b"piped").stderr)

    def test_variables_reach_the_command_and_not_the_helper(self):
        (self.folder / "vars").write_text("A=file\nB='two words'\nDYLD_LIBRARY_PATH=/x\n")
        # Not env(1), from which macOS removes DYLD_ variables.
        done = self.launch("--summary", "--env", "A=flag", "--env", "LD_PRELOAD=/absent.so",
                           "--env-file", "vars", "--", self.compile("heir", "heir.c"))
        self.assertLessEqual({"A=flag", "B=two words", "DYLD_LIBRARY_PATH=/x"}, set(done.stderr.splitlines()))
        self.assertEqual(done.stderr.count("cannot be preloaded"), 1 if sys.platform == "linux" else 0)
        self.assertNotIn("XCTOP_LAUNCH", done.stderr)

    def test_what_real_shells_save_comes_back_the_same(self):
        self.need("bash")
        value = "it's \"a\" $b `c` \\d #e\n\ttwo é"
        for saver in ["env", "env -0", "export -p", "sh -c 'export -p'"]:
            with self.subTest(saver):
                subprocess.run(["bash", "-c", f"{saver} >vars; true"], cwd=self.folder, check=True,
                               env={"PATH": os.environ["PATH"], "ODD": value})
                self.assertIn(f"<{value}>", self.shell('printf "<%s>" "$ODD"', "--env-file", "vars").stderr)

    def test_an_app_is_run_by_its_own_program(self):
        self.program("My App.app/Contents/MacOS/My App", '#!/bin/sh\necho "plain $1"\n')
        self.program("My App.app/Contents/MacOS/Electron", '#!/bin/sh\necho "declared $1"\n')
        self.assertIn("plain arg", self.launch("--summary", "--", "My App.app", "arg").stderr)
        plist = {"CFBundleName": "x", "CFBundleExecutable": "Electron"}
        (self.folder / "My App.app/Contents/Info.plist").write_bytes(plistlib.dumps(plist))
        self.assertIn("declared arg", self.launch("--summary", "--", "My App.app/", "arg").stderr)

    def test_what_cannot_run_is_explained(self):
        self.program("here", "#!/bin/sh\n")
        self.program("crlf", "#!/bin/sh\r\n")
        (self.folder / "plain").write_text("")
        (self.folder / "Empty.app").mkdir()
        for arguments, status, part in [
            (["--", "absent"], 1, "it is not in PATH"),
            (["--", "here"], 1, "write ./here"),
            (["--", "./plain"], 1, "chmod +x"),
            (["--", "./crlf"], STATUS_OF_A_FAILED_EXEC, "check its #! line"),
            (["--", "Empty.app"], 1, "has no program at Contents/MacOS/Empty"),
            (["--target-stdin", "absent", "--", "true"], 1, "cannot open absent for --target-stdin"),
            (["--env-file", "absent", "--", "true"], 1, "cannot open absent for --env-file"),
        ]:
            with self.subTest(arguments):
                self.assertIn(part, self.launch("-b", *arguments, status=status).stderr)

    def test_under_sudo_the_command_and_its_files_are_the_users(self):
        self.need_root()
        user = pwd.getpwnam("nobody")
        self.folder.chmod(0o777)
        self.shell('id -u; id -G; echo $USER; echo 1 >>"$XCTOP_FRAMES"', "--target-stdout", "out",
                   env={"SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)})
        uid, groups = (self.xctop(flag, "nobody", program="id").stdout.split() for flag in ("-u", "-G"))
        self.assertCountEqual((self.folder / "out").read_text().split(), [*uid, *groups, "nobody"])
        self.assertEqual((self.folder / "out").stat().st_uid, user.pw_uid)

    def test_ctrl_z_suspends_the_command_until_fg(self):
        self.need("bash", "ps")
        terminal = self.screen("--norc", program="bash")
        terminal.type(shlex.join([XCTOP, *self.source]) + " -- sh -c 'echo $$ >new; mv new pid; exec sleep 300'\n")
        wait_until((self.folder / "pid").exists, "the command to start")
        pid = (self.folder / "pid").read_text().strip()
        terminal.press("C-z")
        terminal.wait_for("Stopped")
        wait_until(lambda: state_of(pid) == "T", "the command to stop")
        terminal.type("fg\n")
        wait_until(lambda: state_of(pid) in ("S", "I"), "the command to go on")
        terminal.press("C-c")
        wait_until(lambda: not state_of(pid), "the command to end")


LaunchThroughSample = through_sample(Launch)

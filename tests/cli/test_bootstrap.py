"""./bootstrap on pretend systems, whose every tool only logs how it was called."""

import shlex
import shutil
import subprocess

from harness import PATIENCE, SOURCE, Case

LOGGED = ["apt-get", "autoreconf", "brew", "make", "python3", "autoconf", "automake", "ps", "tmux",
          "xcode-select"]


class Bootstrap(Case):
    def script(self, name, body):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def bootstrap(self, *arguments, system="Linux", uid=0, lacking="", pkg_config=None, env=None):
        """Returns the calls that it made."""
        log = self.folder / "log"
        log.write_text("")
        note = f'echo "${{0##*/}} $*" >>"{log}"'
        for name in ["build-aux/libiberty.sh", "build/xctop", "configure", *(f"bin/{tool}" for tool in LOGGED)]:
            self.script(name, note)
        self.script("bin/sudo", note)
        self.script("bin/env", note)
        self.script("bin/uname", f"echo {system}")
        self.script("bin/id", f"echo {uid}")
        self.script("bin/cc", "echo /bin/sh")
        self.script("bin/pkg-config", f'[ "${{2%% *}}" != "{lacking}" ]')
        if pkg_config:
            self.script("bin/pkg-config", pkg_config)
        for name in ["bootstrap", "build-aux/packages.sh"]:
            shutil.copy(SOURCE / name, self.folder / name)
        subprocess.run(["sh", self.folder / "bootstrap", *arguments], check=True, capture_output=True,
                       timeout=PATIENCE, env={"PATH": f"{self.folder}/bin:/usr/bin:/bin", **(env or {})})
        return log.read_text()

    def test_nothing_is_installed_that_is_there(self):
        calls = self.bootstrap("run")
        self.assertNotIn("apt-get", calls)
        self.assertRegex(calls, r"autoreconf -i\nconfigure --quiet\nmake .* xctop\nxctop --demo\n$")

    def test_a_user_installs_through_sudo_and_builds_without(self):
        calls = self.bootstrap("run", "-p", "My App", uid=1000, lacking="libuv")
        self.assertRegex(calls, r"^sudo apt-get update.*\nsudo env .* apt-get install .*recommends libuv1-dev\n")
        self.assertRegex(calls, r"\nmake .*\nxctop -p My App\n$")

    def test_a_mac_uses_homebrew_and_never_as_root(self):
        calls = self.bootstrap("check", system="Darwin", uid=501, lacking="cmocka")
        self.assertRegex(calls, r"\nbrew install cmocka\nlibiberty.sh \n(.*\n)*python3 tests/run.py")
        calls = self.bootstrap(system="Darwin", lacking="libuv", env={"SUDO_UID": "501"})
        self.assertRegex(calls, r"\nsudo -H -u #501 env .* brew install libuv\n")
        self.assertNotIn("\nbrew install", calls)

    def test_a_mac_gets_homebrews_ncurses_though_pkgconf_offers_the_systems(self):
        self.need("pkg-config")
        real = f'PKG_CONFIG_PATH={self.folder} {shlex.quote(shutil.which("pkg-config"))}'
        for version, is_installed in [("5.7.20081102", True), ("6.0.20150808", True), ("6.6.20251230", False)]:
            (self.folder / "ncursesw.pc").write_text(f"Name: ncursesw\nDescription: x\nVersion: {version}\n")
            calls = self.bootstrap(system="Darwin", pkg_config=f'case $2 in ncursesw*) {real} "$@";; esac')
            self.assertEqual("brew install ncurses\n" in calls, is_installed, version)

    def test_demangler_libs_reaches_configure_and_a_build_keeps_its_other_options(self):
        env = {"DEMANGLER_LIBS": "-L/mine -liberty"}
        calls = self.bootstrap(system="Darwin", env=env)
        self.assertIn("configure --quiet DEMANGLER_LIBS=-L/mine -liberty\n", calls)
        self.assertNotIn("libiberty.sh", calls)
        self.assertIn("configure --quiet DEMANGLER_LIBS=-L/mine", self.bootstrap(env={**env, "SUDO_UID": "501"}))

        self.script("build/config.status", "echo \"'CFLAGS=-O1 -g'\"")
        (self.folder / "build/Makefile").write_text("DEMANGLER_LIBS = -liberty\n")
        self.assertIn("configure --quiet CFLAGS=-O1 -g DEMANGLER_LIBS=-L/mine -liberty\n", self.bootstrap(env=env))
        self.assertNotIn("configure", self.bootstrap(env={"DEMANGLER_LIBS": "-liberty"}))

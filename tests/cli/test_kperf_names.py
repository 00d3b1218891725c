"""Under kperf a name is right, or else it is an offset or an address. The real program, on the model."""

import collections
import json
import signal
import subprocess

from harness import BUILD, PATIENCE, Case, environment
from standins.model import IMAGE_ADDRESS, Model, build_program, install_system

# A program has this many ticks, of which the first are in dyld.
TICKS, IN_DYLD = 40, 4


class Names(Case):
    def setUp(self):
        super().setUp()
        self.need("clang", "lld", "llvm-nm")
        self.malloc = install_system(self.folder)["malloc"]
        self.model = Model(BUILD, self.folder)
        self.addCleanup(self.model.close)
        self.on_model = {"program": self.model.program, "env": self.model.env}

    def program(self, name, function, **fields):
        """The words for a task that is in its one function and in malloc by turns. All lie at one address."""
        path = self.folder / function / name
        path.parent.mkdir()
        at = build_program(path, ["main", function])
        self.offset = at[function] + 8 - IMAGE_ADDRESS
        own = f"{at[function] + 8:x} {at['main'] + 8:x} 0 0\n"
        stacks = path.with_name("stacks")
        stacks.write_text(f"{own}{self.malloc:x} {own}")
        return Model.words({"name": name, "image": path, "stacks": stacks, "ticks": TICKS, "dyld_ticks": IN_DYLD,
                            **fields})

    def leaves(self, *options):
        """The functions that were running, for each process name."""
        self.xctop("--summary", "-o", "run.json", "--format", "speedscope", *options, **self.on_model)
        export = json.loads((self.folder / "run.json").read_text())
        (self.folder / "run.json").unlink()
        found = collections.defaultdict(set)
        for thread in export["profiles"]:
            found[thread["name"].split()[0]] |= {export["shared"]["frames"][stack[-1]]["name"]
                                                 for stack in thread["samples"]}
        return dict(found)

    def launched(self, *words):
        return self.leaves("--", *self.model.command("run", *words))

    def test_a_build_has_every_process_and_function_under_its_own_name(self):
        conftest = self.model.command("run", *self.program("conftest", "probe", deleted=1))
        compiler = self.model.command("run", *self.program("cc", "find_tool"), "exec",
                                      *self.program("clang", "parse"), "--", *conftest)
        shell = self.model.command("run", *self.program("sh", "pick_shell"), "exec", *self.program("bash", "expand"),
                                   "exec", *self.program("libtool", "quote"), "--", *compiler)
        make = self.model.command("run", *self.program("make", "update_goals"), "--", *shell)
        report = self.report("-o", "run.xctop", "--", *make, **self.on_model)

        own = {"make": "update_goals", "sh": "pick_shell", "bash": "expand", "libtool": "quote", "cc": "find_tool",
               "clang": "parse", "conftest": f"conftest+{self.offset:#x}"}
        self.assertEqual({(symbol["image"], symbol["name"]) for symbol in report["symbols"] if symbol["self"]},
                         {*own.items(), ("dyld", "dyld_start"), ("libsystem_malloc.dylib", "malloc"),
                          ("kernel", "copyin")})
        self.assertEqual([symbol["name"] for symbol in report["symbols"] if not symbol["image"]], [])
        self.assertEqual(self.leaves("-i", "run.xctop"),
                         {process: {function, "dyld_start", "malloc", "copyin"} for process, function in own.items()})
        self.assertEqual(report["samples"], len(own) * TICKS)

    def test_a_shim_and_its_tool_may_have_one_name(self):
        self.assertEqual(self.launched(*self.program("clang", "find_tool"), "exec", *self.program("clang", "parse")),
                         {"clang": {"find_tool", "parse", "dyld_start", "malloc", "copyin"}})

    def test_a_launch_is_named_where_dyld_announces_itself_last(self):
        self.assertEqual(self.launched(*self.program("app", "work", old_dyld=1)),
                         {"app": {"work", "dyld_start", "malloc", "copyin"}})

    def test_only_the_program_that_ran_under_rosetta_is_translated(self):
        native = {"dyld_start", "malloc", "copyin"}
        self.assertEqual(self.launched(*self.program("arch", "choose"), "exec", *self.program("old", "work", rosetta=1),
                                       "exec", *self.program("new", "rest")),
                         {"arch": {"choose", *native}, "old": {"[translated]", "copyin"}, "new": {"rest", *native}})

    def test_a_launch_says_where_its_cache_is(self):
        found = self.launched(*self.program("reslid", "browse", reslid=1), "exec",
                              *self.program("driver", "poll", driverkit=1))
        self.assertEqual(found["reslid"], {"browse", "dyld_start", "malloc", "copyin"})
        self.assertRegex(" ".join(sorted(found["driver"])),
                         r"^copyin dyld_start libsystem_malloc\.dylib\+0x\w+ poll$")

    def test_a_running_process_with_its_cache_elsewhere_gets_no_names_from_ours(self):
        for name, fields in {"plain": {}, "reslid": {"reslid": 1}, "driver": {"driverkit": 1}}.items():
            self.model.start("run", *self.program(name, f"in_{name}", ticks=-1, dyld_ticks=0, **fields))
        found = self.leaves("--duration", "0.3")
        self.assertEqual(found["plain"], {"in_plain", "malloc", "copyin"})
        for name in "reslid", "driver":
            self.assertRegex(" ".join(sorted(found[name])), rf"^0x\w+ copyin in_{name}$")

    def watch(self, **env):
        """Starts xctop on the machine. Returns a function that reads its tables until one has these names."""
        xctop = subprocess.Popen([self.model.program, "--json", "-E", "0", "-d", "0.1"], text=True,
                                 env=environment({**self.model.env, **env}), stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE)
        self.addCleanup(xctop.communicate)
        self.addCleanup(xctop.kill)
        signal.signal(signal.SIGALRM, lambda *_: xctop.kill())
        signal.alarm(PATIENCE)
        self.addCleanup(signal.alarm, 0)

        def wait_for(*wanted):
            names = set()
            for line in xctop.stdout:
                names = {symbol["name"] for symbol in json.loads(line)["symbols"]}
                if names >= set(wanted):
                    return
            self.fail(f"no table had {wanted}; the last had {names}")

        return xctop, wait_for

    def test_tables_come_while_the_kernels_names_are_loading(self):
        gate = self.folder / "loading"
        gate.touch()
        self.model.start("run", *self.program("app", "work", ticks=-1, dyld_ticks=0))
        _, wait_for = self.watch(XCTOP_SLOW_KERNEL=str(gate))
        wait_for("work", "[kernel]")
        gate.unlink()
        wait_for("copyin", "unix_syscall")

    def test_tables_come_while_a_file_will_not_open(self):
        for name, function in ("app", "work"), ("private", "secret"), ("never", "unseen"):
            self.model.start("run", *self.program(name, function, ticks=-1, dyld_ticks=0))
        prompt = self.folder / "secret" / "private.prompt"
        prompt.touch()
        (self.folder / "unseen" / "never.prompt").touch()
        xctop, wait_for = self.watch()
        wait_for("work", f"private+{self.offset:#x}")
        prompt.unlink()
        wait_for("secret", f"never+{self.offset:#x}")
        xctop.terminate()
        self.assertIn("is slow to open", xctop.communicate(timeout=PATIENCE)[1])

"""The whole way from the model of the kernel to the screen, with names from a real Mach-O file."""

from harness import BUILD, Case
from standins.model import Model, build_program, install_system


class OnModel(Case):
    def setUp(self):
        super().setUp()
        self.model = Model(BUILD, self.folder)
        self.addCleanup(self.model.close)
        self.as_booted = self.model.ask("describe")

    def test_names_ipc_and_clocks_reach_the_screen(self):
        self.need("clang", "lld", "llvm-nm")
        at = build_program(self.folder / "Viewer", ["main", "_ZN6Canvas4drawEi", "blend"])
        # The leaf has made no frame, so only the link register names its caller.
        (self.folder / "stacks").write_text(f"{at['blend']:x} {at['main'] + 8:x} 0 {at['_ZN6Canvas4drawEi'] + 8:x}\n")
        self.model.start("run", name="Viewer", image=self.folder / "Viewer", stacks=self.folder / "stacks",
                         threads=5, commits=1)
        screen = self.screen(program=self.model.program, env=self.model.env, size=(100, 24))
        screen.wait_for(r"kperf 1 kHz", r"IPC 2\.0", r"throttled", r"(89|90|91)\.\d% +100\.0% .*blend",
                        r"0\.0% +100\.0% .*Canvas::draw\(int\)", r"\[kernel\]", r"slow commit")
        screen.press("q")
        screen.wait_for_exit()
        self.assertEqual(self.model.ask("describe"), self.as_booted)

    def test_a_shim_and_the_compiler_that_it_execs_have_their_own_rows(self):
        self.need("clang", "lld", "llvm-nm")
        malloc = install_system(self.folder)["malloc"]
        words = []
        for name, function, ticks in ("cc", "find_tool", 40), ("clang", "parse", -1):
            at = build_program(self.folder / name, ["main", function])
            stacks = self.folder / f"{name}.stacks"
            stacks.write_text(f"{at[function]:x} 0 0\n{malloc:x} {at[function] + 8:x} 0 0\n")
            words += ["exec", *Model.words({"name": name, "image": self.folder / name, "stacks": stacks,
                                            "ticks": ticks, "dyld_ticks": 4})]
        screen = self.screen("--span", "all", "--", *self.model.command("run", *words[1:]),
                             program=self.model.program, env=self.model.env, size=(100, 24))
        # The screen does not wait long for a file, so on a slow machine the brief ones have offsets.
        screen.wait_for(r"(find_tool|cc\+0x\w+) +cc +cc", r"parse +clang +clang", r"malloc +libsystem_malloc",
                        r"dyld(_start|\+0x\w+) +dyld", r"copyin +kernel")

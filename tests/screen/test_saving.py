"""w and x: what they save, and what they will not replace."""

from cli.recordings import Recording
from harness import Case


class Saving(Case):
    def recording(self, count):
        recording = Recording()
        for number in range(20):
            recording.sample([b"main", b"f%d" % number])
        recording.records += recording.records[-1:] * (count - 20)
        recording.samples = count
        (self.folder / "in.xctop").write_bytes(recording.bytes())
        return "in.xctop"

    def save(self, terminal, key, name):
        terminal.press(key)
        terminal.type(name)
        terminal.press("Enter")

    def test_what_is_saved_has_the_totals_of_the_screen(self):
        terminal = self.screen("-i", self.recording(300_000), "--history", "4")
        terminal.wait_for("300,000 samples.*file$")
        self.save(terminal, "w", "out.xctop")
        terminal.wait_for("Wrote out.xctop")
        self.assertEqual(self.report("-i", "out.xctop"), self.report("-i", "in.xctop"))

    def test_the_input_is_never_replaced_under_any_name(self):
        terminal = self.screen("-i", self.recording(100))
        before = (self.folder / "in.xctop").read_bytes()
        (self.folder / "link.svg").symlink_to("in.xctop")
        terminal.wait_for("file$")
        for key, name in (("w", "./in.xctop"), ("x", "link.svg")):
            self.save(terminal, key, name)
            terminal.wait_for(f"will not replace {name}: it is the input")
        self.assertEqual((self.folder / "in.xctop").read_bytes(), before)

    def test_the_live_output_is_never_replaced(self):
        terminal = self.screen(*self.need_sampler(), "-o", "live.xctop", "--", "sh", "-c", "while :; do :; done")
        terminal.wait_for("Self")
        terminal.press("f")  # or the message would go after a while
        self.save(terminal, "w", "live.xctop")
        terminal.wait_for("it is the output of -o")

    def test_another_file_is_replaced_only_after_a_yes(self):
        path = self.folder / "old.folded"
        path.write_text("precious")
        terminal = self.screen("-i", self.recording(100))
        terminal.wait_for("file$")
        for answer, outcome in (("Enter", "Kept"), ("n", "Kept"), ("y", "Wrote")):
            self.assertEqual(path.read_text(), "precious")
            self.save(terminal, "x", path.name)
            terminal.wait_for("old.folded exists", r"Replace it\? \(y/n\)")
            terminal.press(answer)
            terminal.wait_for(outcome)
        self.assertIn("main;f19 ", path.read_text())

    def test_one_refresh_of_a_file_reports_all_of_it(self):
        terminal = self.screen("-i", self.recording(900_000), "-n", "1", "-d", "0.01", size=(80, 40))
        self.assertEqual(terminal.wait_for_exit(), "0")
        self.assertIn("900,000 samples", terminal.tmux("capture-pane", "-p", "-S", "-"))

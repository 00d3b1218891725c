"""What the screen says of time and callers that a run has forgotten, or never had."""

from cli.recordings import FACT, FRAME, MS, SAMPLE
from harness import Case
from screen.timelines import DETAIL_LOSS, FORGOTTEN, SUMMARY, UNTIMED, Timeline, signed

CALLERS = 2


class Forgotten(Case):
    """A run of 4 s, saved when it held single samples only of the second half."""

    def setUp(self):
        super().setUp()
        timeline = Timeline("feed")
        timeline.add(FACT, DETAIL_LOSS, 0, signed(CALLERS))
        timeline.cover(0, 4000)
        timeline.add(SUMMARY)
        timeline.add(SAMPLE, 0, timeline.stack("[callers forgotten];draw"), timeline.thread(1), 500 * MS, 500,
                     signed(-1), 0, 0, 0, 2000 * MS)
        timeline.work(2000, 1500, "main;draw")
        main = len(timeline.ids[FRAME])
        timeline.add(FORGOTTEN, 0, 0, 0, main, 0, 500 * MS)
        self.terminal = self.screen("-i", timeline.save(self.folder))
        self.terminal.wait_for("file$")

    def test_every_view_gives_the_share_without_callers(self):
        for key, view in [("1", "Self"), ("Enter", "Callers"), ("2", "Call tree"), ("3", "Flame"), ("4", "thread")]:
            self.terminal.press(key)
            self.terminal.wait_for(view, r"\A.*\n.*(callers.*25(\.0)?%|25(\.0)?%.*callers)", absent="exact")

    def test_a_symbol_has_the_total_that_top_gives_it(self):
        self.terminal.wait_for(r"0\.0% +100\.0% +main")
        self.terminal.press("Down", "Enter")
        self.terminal.wait_for(r"^main\nself 0\.0%  total 100\.0% \(25\.0% in forgotten stacks", r"75\.0% .* draw")

    def test_forgotten_time_is_not_unseen(self):
        self.terminal.wait_for(r"^cpu +×{24}█+▁+ .*× forgotten", absent="unseen|^cpu.*░")


class Untimed(Case):
    def test_counts_without_times_have_no_timeline_and_no_range(self):
        timeline = Timeline()
        timeline.add(FACT, UNTIMED, 0, signed(1))
        timeline.cover(0, 1000)
        timeline.work(0, 300, "main;draw", cpu=-1)
        terminal = self.screen("-i", timeline.save(self.folder))
        terminal.wait_for("file$", "draw", absent="peak|^cpu|^frames|━")
        for key in ("Left", "]", "-", "+"):
            terminal.press(key)
            terminal.wait_for("has counts and no times", "300 samples", absent=" at 0")
            terminal.press("1")
            terminal.wait_for("draw", absent="no times, so")

"""Waits on the screen, for a real program that is deadlocked."""

from harness import Case


class Deadlock(Case):
    def setUp(self):
        super().setUp()
        self.terminal = self.screen("--", self.compile_waiters(), "deadlock", 0, size=(130, 30))
        self.terminal.wait_for(r"deadlock for .*(deposit.*audit|audit.*deposit)")

    def test_threads_says_who_holds_each_lock_and_enter_shows_the_stack(self):
        self.terminal.press("4")
        self.terminal.wait_for(r"deposit \(\d+\) +deadlock .* lock in lock_both, held by audit",
                               r"waiters \(\d+\) +blocked .* condition in run_pair")
        self.terminal.press("/")
        self.terminal.type("deposit")
        self.terminal.press("Enter", "G", "Enter")
        self.terminal.wait_for("Its stack", r"^ +pthread_mutex_lock", r"^ +deposit +waiters")

    def test_one_key_switches_between_cpu_and_wall_clock_time(self):
        self.terminal.wait_for(r"\d+ samples", r"% +spin ", absent="pthread_mutex_lock")
        self.terminal.press("W")
        self.terminal.wait_for("s wall-clock", "idle hidden", r"% +pthread_mutex_lock", r"^█+ +\d+\.\d% .* libc")
        self.terminal.press("Z")
        self.terminal.wait_for("s wall-clock", absent="idle hidden")
        self.terminal.press("W")
        self.terminal.wait_for(r"\d+ samples", absent="s wall-clock")

"""Waits under kperf: the real program, on the model of the kernel."""

import json

from harness import BUILD, Case
from standins.model import Model, waiting_task

NAP = (2000, 18000, 0, 0, "sleep", "nap")
QUEUE = (5000, 35000, 10000, 1, "lock", "take_turn")
FIDGET = (300, 500, 0, 0, "sleep", "fidget")
LEFT, RIGHT = (0, -1, 0, 2, "lock", "lock_left"), (0, -1, 0, 1, "lock", "lock_right")


class Waits(Case):
    def start(self, *threads, **knobs):
        self.need("clang", "lld", "llvm-nm")
        self.task = waiting_task(self.folder, threads)
        self.model = Model(BUILD, self.folder, **knobs)
        self.addCleanup(self.model.close)
        self.as_booted = self.model.ask("describe")

    def watch(self, *options):
        done = self.xctop("--json", "--summary", *options, program=self.model.program, env=self.model.env)
        self.assertEqual(self.model.ask("describe"), self.as_booted)
        self.said = done.stderr
        return json.loads(done.stdout)

    def attach(self, seconds, *options):
        return self.watch("-p", self.model.start("run", **self.task).pid, "--duration", seconds, *options)

    def assert_shares(self, report, number, thread, delta):
        """The model's first thread is busy, and the waiters follow it."""
        found = sorted(report["threads"], key=lambda each: each["tid"])[1 + number]
        times = [found["cpu_ns"], found["blocked_ns"], found["runnable_ns"]]
        self.assertAlmostEqual(sum(times) / report["covered_ns"], 1, delta=0.02)
        for time, wanted in zip(times, thread):
            self.assertAlmostEqual(time / sum(times), wanted / sum(thread[:3]), delta=delta, msg=thread)
        return [wait for wait in report["waits"] if wait["tid"] == found["tid"] and wait["class"] != "runnable"][0]

    def test_by_default_the_lazy_action_and_the_totals_divide_the_time(self):
        self.start(NAP, QUEUE, FIDGET)
        report = self.attach(3)
        for number, thread in enumerate([NAP, QUEUE]):
            wait = self.assert_shares(report, number, thread, delta=0.06)
            self.assertEqual((wait["class"], wait["top"]), thread[-2:])
        self.assertEqual(self.assert_shares(report, 2, FIDGET, delta=0.06)["stack"], ["[short waits]"])
        self.assertEqual(report["samples"], self.model.get("ticks") + self.model.get("waiter_ticks"))
        self.assertEqual(self.model.get("stackshots"), 1)

    def test_a_thread_in_a_wait_that_has_no_name_yet_is_not_running(self):
        self.start((100, 900000, 0, 0, "sleep", "doze"))
        lines = self.xctop("--json", "-n", 8, "-d", 0.3, "-p", self.model.start("run", **self.task).pid,
                           program=self.model.program, env=self.model.env).stdout.splitlines()
        states = [thread["state"] for line in lines for thread in json.loads(line)["threads"] if thread["tid"] % 10]
        self.assertGreater(states.count("blocked"), states.count("running"))

    def test_with_waiting_the_times_are_the_schedulers(self):
        self.start(NAP, QUEUE, FIDGET)
        report = self.attach(2, "--waiting")
        self.assertEqual(report["metric"], "wall")
        waits = [self.assert_shares(report, number, thread, delta=0.02)
                 for number, thread in enumerate([NAP, QUEUE, FIDGET])]
        self.assertEqual([wait["top"] for wait in waits], ["nap", "take_turn", None])
        self.assertEqual(self.model.get("logs_switches"), 1)

    def test_a_deadlock_from_before_the_start_is_named(self):
        self.start(LEFT, RIGHT)
        for options in [], ["--waiting"]:
            report = self.attach(1.5, *options)
            left, right = sorted(report["waits"][:2], key=lambda wait: wait["tid"])
            self.assertEqual([sorted(tids) for tids in report["deadlocks"]], [[left["tid"], right["tid"]]])
            self.assertEqual((left["top"], left["class"], left["open"], left["owner_tid"]),
                             ("lock_left", "lock", True, right["tid"]))
            self.assertAlmostEqual(left["wait_ns"] / report["covered_ns"], 1, delta=0.02)
        self.assertEqual(self.model.get("stackshots"), 2)

    def test_a_launched_command_gets_a_stackshot_once_a_thread_stands_still(self):
        self.start(LEFT, RIGHT)
        report = self.watch("--", *self.model.command("run", **self.task, ticks=2500))
        self.assertEqual({wait["top"] for wait in report["waits"][:2]}, {"lock_left", "lock_right"})
        self.assertEqual(self.model.get("stackshots"), 1)

    def test_it_goes_on_if_stackshots_are_refused(self):
        self.start(NAP, LEFT, no_stackshots=1)
        report = self.attach(2)
        self.assertIn("the kernel gave no stackshot: Operation not permitted", self.said)
        self.assertEqual(self.assert_shares(report, 0, NAP, delta=0.06)["top"], "nap")
        self.assertEqual(self.assert_shares(report, 1, (0, 1, 0), delta=0.01)["stack"], ["[no stack yet]"])

    def test_it_falls_back_if_the_schedulers_records_overflow(self):
        # A small buffer and not a great rate: the model must keep up with the clock on any machine.
        self.start(NAP, (40, 40, 0, 0, "sleep", "spin"), ram_records=7000)
        report = self.attach(3, "--waiting")
        self.assertIn("without exact times and wakers", self.said)
        self.assertIn("nap", [wait["top"] for wait in report["waits"]])
        self.assertEqual(self.model.get("logs_switches"), 0)

    def test_the_whole_machine_has_no_waits_unless_asked(self):
        self.start(NAP)
        self.model.start("run", **self.task)
        self.assertFalse(self.watch("--duration", 0.5).get("waits"))
        self.assertEqual(self.model.get("stackshots"), 0)
        self.assertIn("nap", [wait["top"] for wait in self.watch("--duration", 0.5, "--waiting")["waits"]])

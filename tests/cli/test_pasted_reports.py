"""Reports of sample and spindump as people really have them."""

from cli.recordings import MS
from harness import FIXTURES, Case

REPORTS = FIXTURES / "reports"
PLAIN = {"glaze_tiles": 700, "fire_kiln": 300}


class Reports(Case):
    def selves(self, name, *options):
        return {row["name"]: row["self"] // MS for row in self.report("-i", name, *options)["symbols"] if row["self"]}

    def check(self, cases, *options):
        for name, wanted in cases.items():
            with self.subTest(name):
                self.assertEqual(self.selves(REPORTS / name, *options), wanted)

    def test_a_blocked_thread_is_no_cpu_time(self):
        names = "parked-workqueue", "blocked-read", "rosetta", "unlisted-calls", "unnamed-kernel-stubs"
        self.check({f"wait-{name}.txt": {"glaze_tiles": 40} for name in names})
        self.check({"wait-no-image-column.txt": {"glaze_tiles": 1000}})

    def test_what_surrounds_or_parts_a_report_costs_nothing(self):
        both = {"glaze_tiles": 1000, "mix_clay": 1000}
        self.check({"paste-blank-line-between-threads.txt": both, "paste-two-reports.txt": both,
                    "ok-main-multiple-10ms.txt": {"Shelf.sort()": 1000}})
        self.check({name: PLAIN for name in ("paste-long-preamble.md", "paste-fence-ends-graph.md", "ok-crlf.txt",
                                             "paste-graph-only.txt", "paste-no-header.txt", "ok-short-preamble.md")})

    def test_however_it_was_quoted_or_saved(self):
        text = (REPORTS / "ok-plain.txt").read_text()
        graph = text[:text.index("Total number")]
        for variant in (text.replace("\n", "\r"), text.replace("\n", "\n\n"), "Look:\n> " + text.replace("\n", "\n> "),
                        text.replace("\n", "\n    "), graph + "Any idea?\n", graph.rstrip(),
                        "word " * 40000 + "\n" + text):
            (self.folder / "pasted").write_bytes(variant.encode())
            self.assertEqual(self.selves("pasted"), PLAIN)

    def test_what_may_be_missing_is_said_and_not_made_up(self):
        self.assertIn("may be cut", self.xctop("-i", REPORTS / "paste-graph-only.txt").stderr)
        self.assertIn("taken for 1 ms", self.xctop("-i", REPORTS / "paste-no-header.txt").stderr)
        self.assertIn("wrapping", self.xctop("-i", REPORTS / "paste-wrapped.txt", status=1).stderr)
        text = (REPORTS / "ok-plain.txt").read_text()
        (self.folder / "cut").write_text(text[:text.index("    +     300 fire_kiln")])
        self.assertEqual(self.selves("cut"), {"glaze_tiles": 700})

    def test_a_name_that_misleads_becomes_an_offset(self):
        self.check({
            "names-nearest-export.txt": {"Shell Framework+0x24af00": 500, "Shell Framework+0x8aeae0": 300,
                                         "Shell Framework+0x1d915c0": 200},
            "names-stripped-a.txt": {"Kiln+0x5010": 600, "Kiln+0x9020": 400},
            "names-deduplicated.txt": {"glaze_tiles": 400, "Kiln+0x7000": 300, "Kiln+0x9000": 300}})
        report = self.report("-i", REPORTS / "names-stripped-b.txt", "--baseline", REPORTS / "names-stripped-a.txt")
        self.assertEqual({row["change"] for row in report["symbols"]}, {0})

    def test_system_code_is_known_without_its_path(self):
        self.check({f"system-{name}.txt": {"draw_shelf": 1000} for name in ("simulator-paths", "no-image-list")},
                   "--hide-system")

    def test_spindump_gives_its_states(self):
        self.check({"format-spindump.txt": {"glaze_tiles": 700}})
        self.check({"format-spindump.txt": {"glaze_tiles": 700, "read": 300}}, "--waiting", "-K")

    def test_a_real_spindump_of_a_machine(self):
        report = self.report("-i", self.corpus("waits/spindump-macos13-excerpt.txt"))
        self.assertEqual((report["source"], report["samples"], report["covered_ns"]), ("spindump", 2, 1010 * MS))
        self.assertEqual({process["name"] for process in report["processes"]}, {"launchd", "diskimages-helper"})

    def test_a_known_format_is_refused_by_name_with_a_way_out(self):
        self.assertIn("-f plist", self.xctop("-i", REPORTS / "format-powermetrics-text.txt", status=1).stderr)
        report = (REPORTS / "ok-plain.txt").read_bytes()
        for data, fix in ((b"{\\rtf1 " + report, "textutil"), (b"PERFILE2" + bytes(600), "xctop -o run.xctop"),
                          (b'{"app_name":"Kiln","bug_type":"309"}', "sample PID"), (b"PK\3\4", "unzip")):
            self.assertIn(fix, self.xctop("-i", "-", stdin=data, status=1).stderr)

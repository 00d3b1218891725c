"""Real exports, against the results of a separate reader."""

import collections
import gzip
import json
import re

from harness import FIXTURES, Case


def weights_by_name(report, column):
    weights = collections.Counter()
    for symbol in report["symbols"]:
        weights[symbol["name"]] += symbol[column]
    return weights


class Exports(Case):
    def check(self, export, wanted):
        report = self.report("-i", export, "--no-demangle")
        for key in ("samples", "weight", "unit"):
            self.assertEqual(report[key], wanted[key], key)
        for column in ("self", "total"):
            found = weights_by_name(report, column)
            self.assertEqual({name: found[name] for name in wanted[column]}, wanted[column])
        self.assertEqual({str(core["cpu"]): core["samples"] for core in report["cores"] if core["samples"]},
                         wanted["samples_per_cpu"])
        markers = {}
        for marker in report["markers"]:
            kind = markers.setdefault(marker["kind"], {"count": 0, "duration_ns": 0})
            kind["count"] += 1
            kind["duration_ns"] += marker["duration_ns"]
        self.assertEqual(markers, wanted["markers"])

    def test_every_real_export_gives_its_expected_report(self):
        expectations = sorted(self.corpus("xctrace").glob("*.expected.json"))
        self.assertTrue(expectations)
        for path in expectations:
            with self.subTest(path.name):
                self.check(str(path).replace(".expected.json", ".xml"), json.loads(path.read_text()))

    def test_every_other_real_export_is_refused_with_its_cause(self):
        for path in sorted(self.corpus("xctrace").glob("*.xml")):
            if not path.with_suffix(".expected.json").exists():
                with self.subTest(path.name):
                    table = re.search(r'<schema name=("[^"]+")', path.read_text())
                    self.assertIn(table[1] if table else "xctrace export --input FILE.trace",
                                  self.xctop("-i", path, status=1).stderr)

    def test_an_export_reads_the_same_however_it_was_saved(self):
        clean = (FIXTURES / "xctrace" / "viewer.xml").read_bytes()
        wanted = self.report("-i", "-", stdin=clean)
        self.assertEqual((wanted["samples"], len(wanted["markers"])), (5, 4))
        for name, saved in {"crlf": clean.replace(b"\n", b"\r\n"),
                            "bom": b"\xef\xbb\xbf" + clean,
                            "indented": re.sub(rb">(?=[<\w/])", b">\n\t ", clean),
                            "gzipped café": gzip.compress(clean)}.items():
            with self.subTest(name):
                (self.folder / name).write_bytes(saved)
                self.assertEqual(self.report("-i", name), wanted)

    def test_waiting_threads_count_only_in_a_wall_clock_profile(self):
        self.assertEqual(self.report("-i", FIXTURES / "xctrace" / "viewer.xml", "--waiting")["samples"], 6)

    def rows(self, name, *options):
        return weights_by_name(self.report("-i", FIXTURES / "xctrace" / name, *options), "self")

    def test_an_unnamed_function_is_one_row_across_launches(self):
        self.assertEqual(+self.rows("two-launches.xml"), {"Kiln+0x5000": 6e6, "glaze_tiles": 4e6})

    def test_one_run_is_read_and_the_others_are_named(self):
        export = FIXTURES / "xctrace" / "two-runs.xml"
        self.assertEqual(+self.rows(export), {"first_try": 2e6})
        self.assertEqual(+self.rows(export, "--run", "2"), {"second_try": 3e6})
        self.assertIn("has runs 1 and 2. This is run 1", self.xctop("-i", export, "--json").stderr)
        self.assertIn("has runs 1 and 2, and no run 3", self.xctop("-i", export, "--run", "3", status=1).stderr)

    def test_the_newest_shapes_are_read(self):
        for name in ["x27-simulator.xml", "x27-device.xml", "x26-all-processes.xml"]:
            with self.subTest(name):
                self.assertEqual(sum(self.rows(name).values()), 3e6)
        self.assertEqual(+self.rows("comma-inlined.xml"), {"Ring::push()": 2e6})
        self.xctop("-i", FIXTURES / "xctrace" / "comma-inlined.xml", "-o", "a.folded")
        self.assertIn("[u8: 2]", (self.folder / "a.folded").read_text())

"""The part of the benchmarks that is about builds: labels, and the limits of --fail-above."""

import json
import pathlib
import subprocess

from measure import row

SOURCE = pathlib.Path(__file__).resolve().parent.parent.parent
ROUNDS = 20

PROGRAM = """
#include <stdlib.h>
int main(int argc, char **argv)
{
    unsigned long x = argc;
    for (long i = atol(argv[1]) * 1000000; i > 0; i--)
        x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
    return x == 0;
}
"""


def labels(options):
    """the share of a real make -j4's CPU time whose process has its label"""
    sources = " ".join(str(path) for path in sorted(SOURCE.glob("core/*/*.c")))
    makefile = (f"S = {sources}\n.PHONY: $(S)\nall: $(S)\n"
                f"$(S): ; cc -O2 -D_GNU_SOURCE -I{SOURCE} -c $@ -o $(notdir $@).o\n")
    (options.folder / "labels.mk").write_text(makefile)
    report = json.loads(subprocess.check_output(
        [options.xctop, "--json", "--summary", "--", "make", "-sj4", "-f", "labels.mk"], cwd=options.folder))
    share = sum(each["weight"] for each in report["processes"] if " " in (each["label"] or "")) / report["weight"]
    row("CPU time with a label", f"{share:.1%}", f"{len(report['processes'])} processes", "at least 95%", share >= 0.95)


def limits(options):
    """--fail-above 10 on the same work, and on a quarter more"""
    program, baseline = options.folder / "hash", options.folder / "base.xctop"
    subprocess.run(["cc", "-O2", "-o", program, "-xc", "-"], input=PROGRAM, text=True, check=True)

    def check(millions):
        done = subprocess.run([options.xctop, "--json", "--summary", "--baseline", baseline, "--fail-above", "10",
                               "--", program, str(millions)], capture_output=True)
        return done.returncode == 3, json.loads(done.stdout)["baseline"]["ratio"]

    rounds = []
    for _ in range(ROUNDS):
        subprocess.run([options.xctop, "-o", baseline, "--", program, "1200"], stdout=subprocess.DEVNULL, check=True)
        rounds.append((check(1200), check(1500)))
    for name, results, wanted in zip(["the same work fails", "a quarter more fails"], zip(*rounds), [0, ROUNDS]):
        failures, ratios = zip(*results)
        row(name, f"{sum(failures)} of {ROUNDS}", f"ratios {min(ratios):.2f} to {max(ratios):.2f}", str(wanted),
            sum(failures) == wanted)

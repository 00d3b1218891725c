"""The part of the benchmarks that checks verdicts against late frames of known cause."""

import collections
import json
import os
import pathlib
import re
import subprocess
import sys

from measure import Unavailable, row

SOURCE = pathlib.Path(__file__).resolve().parent.parent / "data" / "programs" / "stutters.c"
CAUSES = ["work", "sleep", "lock", "pipe", "preemption", "late-wake"]
LATE_FRAMES = 150


def judge(options, program, seed):
    """Returns how many frames of each cause there were, how many were right, and how many blamed the innocent."""
    done = subprocess.run([options.build / "xctop", "--json", "--summary", "--fps", "60", "--", program, str(seed),
                           str(LATE_FRAMES), *CAUSES], capture_output=True, text=True, check=True)
    truths = re.findall(r"^late (\S+) (\S+) (\S+)", done.stderr, re.M)
    markers = json.loads(done.stdout)["markers"]
    assert len(markers) == len(truths) == LATE_FRAMES, (len(markers), len(truths))
    wrong = collections.Counter()
    for (cause, verdict, function), marker in zip(truths, markers):
        if (marker["verdict"], str(marker["top"])) != (verdict, function):
            wrong[f"{cause} as {marker['verdict']}"] += 1
    innocent = sum(marker["top"] not in (None, truth[2]) for truth, marker in zip(truths, markers))
    return wrong, innocent


def verdicts(options):
    """late frames of known cause, on a quiet machine and beside a busy loop on each core"""
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Unavailable("preempting a thread at will takes Linux and root")
    program = options.folder / "stutters"
    subprocess.run(["cc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", SOURCE, "-o", program], check=True)
    for seed, (name, count) in enumerate([("quiet", 0), ("beside busy loops", os.cpu_count())], 1):
        loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        try:
            wrong, innocent = judge(options, program, seed)
        finally:
            for loop in loops:
                loop.kill()
                loop.wait()
        right = 1 - sum(wrong.values()) / LATE_FRAMES
        misses = ", ".join(f"{times} {what}" for what, times in wrong.items())
        row(f"right, {name}", f"{right:.1%}", f"of {LATE_FRAMES} {misses} ", "at least 95%",
            right >= 0.95)
        row(f"innocent blamed, {name}", f"{innocent / LATE_FRAMES:.1%}", "", "under 1%", innocent < LATE_FRAMES / 100)

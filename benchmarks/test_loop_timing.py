"""`rigloop run` at 1 kHz, with its log and live view, beside a bare echo loop and an empty loop.

This process is the rig. Each period it sends a sample to `run`, and half a period later the same
to the echo, so both meet the same machine. It takes 10 minutes, or RIGLOOP_BENCH_SECONDS.
"""

import json
import math
import os
import select
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from rigloop.controller import Interface, Policy
from rigloop.hil.runtime.real_time import real_time_priority, without_collection_pauses
from rigloop.sim import load_task, train
from tests.helpers import RIGLOOP
from tests.hil.wires import Wire

SECONDS = float(os.environ.get("RIGLOOP_BENCH_SECONDS", 600))
PERIOD_S = 0.001
LINES = [
    b"%+.5f,%+.5f\n" % (0.02 * math.sin(step / 50), 0.1 * math.cos(step / 50))
    for step in range(314)
]
AT_THE_SAME_PRIORITY = """
import contextlib, os, sys, time
with contextlib.suppress(OSError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
"""
ECHO = f"""{AT_THE_SAME_PRIORITY}
import serial
port = serial.Serial(sys.argv[1])
while True:
    port.write(port.read({len(LINES[0])}))
"""
EMPTY_LOOP = f"""{AT_THE_SAME_PRIORITY}
sys.stdin.readline()
start_s, period, missed = time.monotonic(), 0, 0
while period < {SECONDS / PERIOD_S}:
    period += 1
    time.sleep(max(start_s + period * {PERIOD_S} - time.monotonic(), 0))
    late = int((time.monotonic() - start_s) / {PERIOD_S}) - period
    period, missed = period + max(late, 0), missed + max(late, 0)
print(missed / period)
"""


def fast_policy(path):
    slow = train(load_task("pendulum"), "pod").policy
    parts = {name: getattr(slow.interface, name) for name in Interface.model_fields}
    Policy(Interface(**parts | {"period_s": PERIOD_S}), slow.tables, slow.head).save(path)


def round_trip_s(wire, line, due_s):
    """Infinite if no answer has come within half a period."""
    time.sleep(max(due_s - time.monotonic(), 0))
    while select.select([wire.end], [], [], 0)[0]:
        os.read(wire.end, 4096)
    sent_s = time.monotonic()
    os.write(wire.end, line)
    if select.select([wire.end], [], [], max(due_s + PERIOD_S / 2 - sent_s, 0))[0]:
        return time.monotonic() - sent_s
    return math.inf


def resident_kb(pid):
    """Of a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    pages = (int(Path(f"/proc/{one}/statm").read_text().split()[1]) for one in [pid, *children])
    return sum(pages) * os.sysconf("SC_PAGE_SIZE") // 1024


def test_a_kilohertz_loop_is_as_good_as_a_bare_one(tmp_path):
    fast_policy(tmp_path / "fast.policy")
    steps = round(SECONDS / PERIOD_S)
    trips_s, memory_kb = np.full((steps, 2), math.inf), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    # With the default timeout, one 5 ms pause of this process would rightly end the run.
    options = ["--arm", "--duration", str(SECONDS), "--timeout", "0.5", "--json"]
    with (
        closing(Wire()) as ours,
        closing(Wire()) as bare,
        (tmp_path / "view.txt").open("w") as view,
        subprocess.Popen([sys.executable, "-c", ECHO, bare.port]) as echo,
        subprocess.Popen([sys.executable, "-c", EMPTY_LOOP], **pipes) as empty,
        subprocess.Popen(
            [*RIGLOOP, "run", "fast.policy", "--serial", ours.port, *options], stderr=view, **pipes
        ) as host,
    ):
        try:
            ours.greet(LINES[0])
            print(file=empty.stdin, flush=True)
            with without_collection_pauses, real_time_priority():
                start_s = time.monotonic()
                # The host spends its first half second measuring the rate.
                for step in range(-round(1 / PERIOD_S), steps):
                    due_s, line = start_s + 1 + step * PERIOD_S, LINES[step % len(LINES)]
                    trips_s[step, 0] = round_trip_s(ours, line, due_s)
                    trips_s[step, 1] = round_trip_s(bare, line, due_s + PERIOD_S / 2)
                    if step % 100 == 0 and host.poll() is not None:
                        break
                    if step in (steps // 5, steps - 1000):
                        memory_kb.append(resident_kb(host.pid))
            report, empty_share = (
                json.loads(host.communicate(timeout=60)[0]),
                empty.communicate()[0],
            )
        finally:
            for process in (echo, empty, host):
                process.kill()
    assert report["stop_reason"] == "duration", report["detail"]
    trips_s = trips_s[: steps - 1000]  # by then the host may have finished
    ours_us, bare_us = np.median(trips_s, axis=0) * 1e6
    missed_percent, empty_percent = (
        100 * report["missed_deadlines"] / steps,
        100 * float(empty_share),
    )
    slow = 100 * np.isinf(trips_s).mean(axis=0)  # shows what the pty itself loses
    print(
        f"\n{SECONDS:g} s, real-time priority {report['real_time_priority']}"
        f"\nmedian round trip {ours_us:.0f} us, echo {bare_us:.0f} us: {ours_us / bare_us:.2f}x"
        f"\nmissed deadlines {missed_percent:.3f} %, empty loop {empty_percent:.3f} %"
        f"\nunanswered after half a period {slow[0]:.3f} %, by the echo {slow[1]:.3f} %"
        f"\nlatency {report['latency_ms']} ms, jitter {report['jitter_ms']} ms"
        f"\nresident {memory_kb[0]} kB after a fifth of the run, {memory_kb[1]} kB at its end"
    )
    assert memory_kb[1] - memory_kb[0] <= 1024
    assert ours_us <= 1.5 * bare_us
    assert missed_percent <= empty_percent + 0.1

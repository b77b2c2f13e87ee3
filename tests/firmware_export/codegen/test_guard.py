"""The guard's checks in C: the same verdicts as in Python on the same traces, and on an Uno."""

import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rigloop.controller import pid
from rigloop.controller.policy import frozen_agent, schedule_agent
from rigloop.firmware_export import emulate_image, export_project
from rigloop.firmware_export.codegen import guard_text
from rigloop.firmware_export.codegen.translator import Translation
from rigloop.hil.protocol import Wiring
from rigloop.hil.safety import Stop, dwell_samples
from rigloop.sim import load_task, parse_task
from tests.firmware_export.library.test_project import edit, read_line
from tests.firmware_export.tools import STRICT, build_sketch, stored
from tests.hil.safety.closed_loop import give, guard_for
from tests.hil.safety.test_several_commands import GAINS, WHEELS
from tests.machines import machine

# It reads rows of signals and commands. It prints what the policy would get, and then the verdict.
MAIN = """
#include <stdio.h>
#include "x_guard.h"
int main(void) {
    static x_guard guard;
    float row[SIGNALS + COMMANDS];
    const float safe[] = {SAFE};
    x_guard_begin(&guard);
    for (int step = 0; fread(row, sizeof row, 1, stdin); ++step) {
        for (int ready = 0; !step && ready < DWELL;) {
            ready += x_guard_follow(&guard, row, 1, 1);
            if (ready < DWELL) x_guard_review(&guard, row, safe);
        }
        int fault = step ? x_guard_screen(&guard, row, 1) : -1;
        if (fault >= 0) return !printf("jump %d\\n", fault);
        for (int index = 0; index < SIGNALS; ++index) printf("%.9g ", (double)row[index]);
        puts("");
        fault = x_guard_review(&guard, row, row + SIGNALS);
        if (fault >= 0) return !printf("stuck %d\\n", fault);
    }
    return !puts("sound -1");
}
"""


def compiled(task, wiring=None):
    interface = task.interface
    Path("x_guard.h").write_text(guard_text(interface, task.machine, "x", wiring or Wiring()))
    Path("main.c").write_text(MAIN)
    sizes = [f"-DSIGNALS={len(interface.signals)}", f"-DCOMMANDS={len(interface.commands)}"]
    sizes += [f"-DDWELL={dwell_samples(interface.period_s)}"]
    sizes += ["-DSAFE=" + ",".join(f"{command.safe}f" for command in interface.commands)]
    sanitized = "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover"
    subprocess.run(["gcc", *STRICT, "-std=c99", *sanitized, *sizes, "main.c"], check=True)
    subprocess.run(["g++", *STRICT, "-std=c++98", "-fsyntax-only", *sizes, "main.c"], check=True)

    def run(signals, commands):
        rows = np.float32(np.hstack([signals[:, : len(interface.signals)], commands])).tobytes()
        *seen, verdict = subprocess.check_output("./a.out", input=rows).decode().splitlines()
        reason, index = verdict.split()
        return (reason, int(index), len(seen)), np.array([line.split() for line in seen], float)

    return run


def in_python(task, signals, commands):
    guard, seen, count = guard_for(task), [], len(task.interface.signals)
    try:
        for sample, sent in zip(np.float32(signals).tolist(), commands.tolist(), strict=True):
            seen.append(give(guard, tuple(sample))[:count])
            guard.review(sent)
    except Stop as stop:
        return (stop.reason, task.interface.index(stop.signal), len(seen)), np.array(seen)
    return ("sound", -1, len(seen)), np.array(seen)


def with_faults(task, trace, random):
    """As it was; then for each signal with a spike, a step, frozen, and flickering."""
    signals, commands = trace.signals, trace.command_rows
    yield signals, commands
    for index, signal in enumerate(task.interface.signals):
        low, high = task.interface.span(signal.name)
        start = int(random.integers(5, len(signals) // 4))
        far = signals[start, index] + 0.3 * (high - low) * np.sign(
            low + high - 2 * signals[start, index]
        )
        flicker = signals[start, index] + 1e-3 * (high - low) * random.normal(size=len(signals))
        pushed = commands.copy()
        pushed[start:] = [command.span[1] for command in task.interface.commands]
        for end, value, sent in [
            (start + 1, far, commands),
            (None, far, commands),
            (None, signals[start, index], commands),
            (None, signals[start, index], pushed),
            (None, flicker[start:], pushed),
        ]:
            faulty = signals.copy()
            faulty[start:end, index] = value
            yield faulty, sent


def task_and_agent(name, folder):
    if name in GAINS:
        task = machine(name, folder)
        return task, frozen_agent(pid(task.interface, **GAINS[name]))
    if name == "wheels":
        return parse_task(WHEELS), schedule_agent([[0.5, -50]] * 30 + [[-0.5, 50]] * 30)
    task = load_task(name.partition("-")[0])
    signals = [signal.model_copy(update={"ready": None}) for signal in task.interface.signals]
    return task.changed(signals=signals), frozen_agent(stored(name))


@pytest.mark.parametrize("name", ["cartpole-model", "cruise-sarsa", "tanks", "turntable", "wheels"])
def test_c_and_python_stop_at_the_same_sample_and_predict_the_same(name, tmp_path):
    task, agent = task_and_agent(name, tmp_path)
    in_c, random, reasons = compiled(task), np.random.default_rng(0), Counter()
    for number in range(4):
        trace = task.simulator(1).copy(600 * task.interface.period_s).trace(agent, number)
        for signals, commands in with_faults(task, trace, random):
            (verdict, seen), expected = in_c(signals, commands), in_python(task, signals, commands)
            assert verdict == expected[0]
            np.testing.assert_allclose(seen, expected[1], atol=1e-5)
            reasons[verdict[0]] += 1
    assert min(reasons[reason] for reason in ("sound", "jump", "stuck")) >= 4


@pytest.mark.parametrize(("peak", "verdict"), [(2.3, ("stuck", 1, 501)), (2.4, ("sound", -1, 800))])
def test_a_pole_that_swings_through_its_seam_and_never_comes_up_is_stopped(peak, verdict):
    task, wave = (
        load_task("swingup"),
        np.sin(np.arange(800) / 10) * np.minimum(np.arange(800) / 50, 1),
    )
    signals = np.column_stack([0.1 * wave, task.interface.signals[1].reduced(np.pi + peak * wave)])
    commands = np.ones((800, 1))
    assert compiled(task)(signals, commands)[0] == in_python(task, signals, commands)[0] == verdict


@pytest.mark.parametrize("wild", [np.nan, np.inf, -3e38, 0.7])
def test_no_prediction_hides_a_value_beyond_the_limits(wild):
    signals = np.zeros((9, 2))
    signals[5, 1] = wild
    assert compiled(load_task("cartpole"))(signals, np.zeros((9, 1)))[0] == ("jump", 1, 5)


@pytest.mark.parametrize("waive", [[], ["jump"], ["stuck"], ["jump", "stuck"]])
def test_each_check_can_be_waived(waive):
    in_c = compiled(load_task("cartpole"), Wiring.parse({"waive": waive}))
    frozen, leaping = np.zeros((200, 2)), np.repeat([[0, 0], [0.2, 0]], 100, axis=0)
    found = in_c(leaping, np.zeros((200, 1)))[0][0], in_c(frozen, np.full((200, 1), 3))[0][0]
    assert found == tuple("sound" if check in waive else check for check in ("jump", "stuck"))


class Untranslatable:
    def __init__(self):
        self.a, self.b = 1.0, 2.0

    def swaps(self) -> None:
        self.a, self.b = self.b, self.a

    def takes_a_number_for_true(self) -> float:
        return self.a or self.b

    def takes_a_remainder(self) -> float:
        return self.a % self.b

    def rounds(self) -> float:
        return round(self.a)

    def waits(self) -> None:
        while self.a > 0:
            self.a -= 1


@pytest.mark.parametrize("method", [name for name in vars(Untranslatable) if name[0] != "_"])
def test_python_that_c_would_take_differently_is_refused(method):
    with pytest.raises(NotImplementedError, match=method):
        Translation("x", Untranslatable(), [method])


def test_on_an_uno_the_standalone_sketch_stops_for_a_jump_and_for_a_stuck_sensor(tmp_path):
    """Its sensors are frozen. In the first run the cart leaps for two samples, then for good."""
    folder, policy = tmp_path / "cart", stored("cartpole-model")
    export_project(policy, folder)
    reading = "signals[0] = runs == 1 && (steps == 3 || steps == 4 || steps > 16) ? 0.1 : -0.14;"
    driving = (
        "steps = command == 0 ? 0 : steps + 1; if (steps == 1) ++runs; if (steps) last = steps;"
    )
    edit(
        folder / "src/cart_machine.h",
        *('#include "cart_wire.h"', '#include "cart_wire.h"\nint runs, steps, last;'),
        *("(void)signals;", f"{reading} signals[1] = 0.06;", "(void)command;", driving),
    )
    sketch = folder / "examples/Standalone/Standalone.ino"
    edit(sketch, "Serial.println(fault);", "Serial.println(fault); Serial.println(last);")
    task, _ = task_and_agent("cartpole-model", tmp_path)
    frozen = np.tile([-0.14, 0.06], (200, 1))
    policy.reset()
    (_, index, steps), _ = in_python(task, frozen, np.array([[policy.step(row)] for row in frozen]))
    image = build_sketch(folder, "Standalone")
    with emulate_image(image, "atmega328p") as uno, Path(uno.port).open("r+b", 0) as monitor:
        assert read_line(monitor) == "Send a to arm."
        monitor.write(b"a\n")
        said = [read_line(monitor) for _ in range(4)]
        assert said == ["Armed.", "Stopped.", "position jumped.", "19"]
        monitor.write(b"a\n")
        said = [read_line(monitor) for _ in range(4)]
    stuck = f"{task.interface.names[index]} does not answer the command."
    assert said == ["Armed.", "Stopped.", stuck, str(steps)]


def test_the_rig_file_waives_a_check_of_the_standalone_sketch(tmp_path):
    folder, policy = tmp_path / "cart", stored("cartpole-model")
    export_project(policy, folder)
    header, rig_file = folder / "src/cart_guard.h", folder / "rig.toml"
    assert "Answers" in header.read_text()
    rig_file.write_text(f'waive = ["stuck"]\n{rig_file.read_text()}')
    export_project(policy, folder)
    assert ["Gates" in header.read_text(), "Answers" in header.read_text()] == [True, False]
    assert "WAIVED in rig.toml: stuck." in header.read_text()

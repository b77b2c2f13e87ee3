"""The portable C of the rig, on this machine under the sanitizers, with a clock that tests set.

Its frames are written and read by the host's own codecs, from the project's rig file.
"""

import subprocess

import numpy as np
import pytest

from rigloop.controller import Cells, Command, Interface, Policy, Signal, Table
from rigloop.firmware_export import export_project
from rigloop.hil import load_rig
from rigloop.sim import load_task
from tests.firmware_export.tools import STRICT, two_motors
from tests.helpers import edited, edited_task
from tests.hil.imitations import Tape

PERIOD_US, TRIPS_US, SAFE = 20_000, 90_000, 0.5
DRIVER = r"""
#include <stdio.h>
#include "p_rig.h"

/* Each line is a time, and the bytes that come then. It prints the motor and what was sent. */
int main(void)
{
    static p_rig rig;
    unsigned now_us, size, byte;
    p_rig_begin(&rig);
    while (scanf("%u %u", &now_us, &size) == 2) {
        if (!size) p_rig_poll(&rig, now_us);
        while (size-- && scanf("%2x", &byte) == 1) p_rig_receive(&rig, (uint8_t)byte, now_us);
        printf("%.9g .", (double)motor);
        while (p_outbox_has_a_byte(&rig.outbox)) printf("%02x", p_outbox_take(&rig.outbox));
        puts("");
    }
    return 0;
}
"""
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover", "-no-pie"]


class Bench:
    def __init__(self, task, folder, reading, driving=("(void)command;", "motor = command;")):
        self.task, self.folder = task, folder
        export_project(task, folder)
        machine = folder / "src/p_machine.h"
        filled = "(void)signals;", reading, *driving
        machine.write_text("static float motor = 99;\n" + edited(machine.read_text(), *filled))
        (folder / "main.c").write_text(DRIVER)
        build = ["gcc", "-std=c99", *STRICT, *SANITIZE, "-Isrc", "main.c", "-o", "main"]
        subprocess.run(build, cwd=folder, check=True)

    def host(self):
        return Host(load_rig(self.folder / "rig.toml").link(self.task.interface))

    def run(self, *events):
        """An event is a time, for a poll; or a time and bytes. Gives the motor after each."""
        pairs = [event if isinstance(event, tuple) else (event, b"") for event in events]
        script = "".join(f"{time % 2**32} {len(data)} {data.hex()}\n" for time, data in pairs)
        lines = subprocess.check_output([self.folder / "main"], input=script, text=True)
        motors, sent = zip(*(line.split(" .") for line in lines.splitlines()), strict=True)
        self.sent = bytes.fromhex("".join(sent))
        return [float(motor) for motor in motors]


class Host:
    def __init__(self, link):
        self._link = link
        self.arm, self.disarm = (self._sent(link.send_fixed, at) for at in ("on_arm", "on_stop"))

    def command(self, *values):
        """Past the host's own conversion, which would keep it in range."""
        return self._link._command_codec.encode(values)[0]

    def samples(self, data):
        return self._link._sample_codec.decode(data)

    def _sent(self, send, what):
        self._link.port = Tape()
        send(what)
        return b"".join(self._link.port.written)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    task = edited_task("cartpole", "safe = 0 ", f"safe = {SAFE} ", "mirror =", "# mirror =")
    return Bench(task, tmp_path_factory.mktemp("rig") / "p", "signals[p_signal_angle] = motor;")


@pytest.fixture
def host(bench):
    return bench.host()


def test_it_starts_safe_and_obeys_only_while_armed(bench, host):
    frames = host.command(1), host.arm, host.command(2), host.disarm, host.command(3)
    assert bench.run(0, *((0, frame) for frame in frames)) == [SAFE, SAFE, SAFE, 2, SAFE, SAFE]


def test_samples_say_whether_it_is_armed_and_an_unread_signal_is_nan(bench, host):
    bench.run(PERIOD_US, (PERIOD_US, host.arm + host.command(2)), 2 * PERIOD_US, 9 * PERIOD_US)
    positions, *rest = zip(*host.samples(bench.sent), strict=True)
    assert np.isnan(positions).all()
    assert rest == [(SAFE, 2, SAFE), (0, 1, 0)]


def test_lateness_does_not_add_up_and_missed_periods_are_not_made_up(bench, host):
    bench.run(*range(0, 100 * PERIOD_US + 7000, 7000))
    assert len(host.samples(bench.sent)) == 100
    bench.run(*[10 * PERIOD_US] * 5)
    assert len(bench.host().samples(bench.sent)) == 1


@pytest.mark.parametrize(
    "start", [1000, 2**31 - 50_000, 2**32 - 50_000], ids=["low", "half", "wrap"]
)
def test_the_watchdog_trips_in_time_and_holds_until_it_is_armed_again(bench, host, start):
    trips = start + TRIPS_US
    events = [(start, host.arm + host.command(1)), trips - 1, trips]
    events += [(trips, host.command(2)), (trips, host.arm), (trips, host.command(3))]
    assert bench.run(*events) == [1, 1, SAFE, SAFE, SAFE, 3]


def test_a_command_that_comes_too_late_does_not_feed_the_watchdog(bench, host):
    assert bench.run((0, host.arm + host.command(1)), (TRIPS_US, host.command(2))) == [1, SAFE]


def test_only_a_new_command_feeds_the_watchdog(bench, host):
    first = host.command(1)
    bench.run(PERIOD_US)
    for idle in (first, host.arm, bench.sent, b"\0\0"):  # the third is its own sample, echoed
        assert bench.run((0, host.arm + first), (50_000, idle), TRIPS_US) == [1, 1, SAFE]
    assert bench.run((0, host.arm + first), (50_000, host.command(1)), TRIPS_US) == [1, 1, 1]


@pytest.mark.parametrize(
    ("value", "motor"), [(3, 3), (-3, -3), (3.000001, SAFE), (-3.000001, SAFE), (np.nan, SAFE)]
)
def test_a_command_out_of_range_disarms_it(bench, host, value, motor):
    frames = host.arm + host.command(1), host.command(value), host.command(2)
    assert bench.run(*((0, frame) for frame in frames)) == [1, motor, SAFE if motor == SAFE else 2]


@pytest.mark.parametrize("wrong", [(3.001, 1), (1, -2.001), (1, np.nan)])
def test_several_commands_are_obeyed_all_or_none(wrong, tmp_path):
    driving = (
        "(void)commands;",
        "motor = 100 * commands[p_command_lift] + commands[p_command_turn];",
    )
    bench = Bench(two_motors(), tmp_path / "p", "signals[0] = 1;", driving)
    host = bench.host()
    frames = host.arm, host.command(3, -2), host.command(*wrong), host.command(1, 1)
    assert bench.run(*((0, frame) for frame in frames)) == [0.5, 298, 0.5, 0.5]


def test_another_host_must_arm_it_again(bench, host):
    other = bench.host()
    frames = [host.arm + b"".join(map(host.command, [1] * 9)), other.command(2), other.command(2)]
    frames += [other.arm + other.command(3)]
    assert bench.run(*((0, frame) for frame in frames)) == [1, SAFE, SAFE, 3]


def test_no_damaged_frame_and_no_noise_is_obeyed(bench, host):
    def damaged(frame):
        for bit in range(8 * len(frame) - 8):
            yield (int.from_bytes(frame) ^ 256 << bit).to_bytes(len(frame))
        yield from (frame[:size] + b"\0" for size in range(1, len(frame) - 1))
        yield frame[:-1] + b"\1\0"
        yield b"\1" * 2**16 + frame  # its size must not wrap

    noise = np.random.default_rng(0).bytes(30_000) + b"\xff" * 70_000 + b"\0"
    unarmed = [(0, data) for data in (noise, *damaged(host.arm), host.command(1))]
    assert set(bench.run(*unarmed)) == {SAFE}
    armed = [(0, data) for data in (host.arm + host.command(1), noise, *damaged(host.command(2)))]
    *during, after = bench.run(*armed, (0, host.command(3)))
    assert (set(during), after) == ({1}, 3)


def test_frames_for_another_task_are_not_understood(bench, host, tmp_path):
    export_project(task := load_task("cartpole"), tmp_path / "other")  # its safe value differs
    other = Host(load_rig(tmp_path / "other/rig.toml").link(task.interface))
    assert bench.run((0, host.arm + other.command(1)), PERIOD_US) == [SAFE, SAFE]
    assert other.samples(bench.sent) == []


def test_a_sample_longer_than_a_cobs_block(tmp_path):
    """With names that the rig file would have used for itself, too."""
    names = ["count", "armed", *(f"s{number}" for number in range(62))]
    signals = [Signal(name=name, range=(0, 2)) for name in names]
    command = Command(name="count_", range=(0, 1), safe=0)
    interface = Interface(period_s=0.02, signals=signals, command=command)
    policy = Policy(interface, [Table.zeros([Cells.over(interface, "armed", 2)])])
    reading = "for (int place = 0; place < 64; ++place) signals[place] = 1.2345678f;"
    bench = Bench(policy, tmp_path / "p", reading)
    bench.run(PERIOD_US)
    assert b"\xff" in bench.sent
    assert bench.host().samples(bench.sent) == [(*[np.float32(1.2345678)] * 64, 0)]
    assert load_rig(tmp_path / "p/rig.toml").wiring.serial.baud == 500_000

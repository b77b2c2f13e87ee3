"""The example rig files for two public rigs, each against an imitation of its firmware."""

import math
import struct

import pytest

from rigloop.controller import Policy
from rigloop.hil import Reason, load_rig, run
from rigloop.hil.protocol.checksums import find_checksum
from rigloop.hil.protocol.rig_file import example_rig
from tests.helpers import ROOT
from tests.hil.imitations import maxim_crc8, packet_for, samples_in, taped

CARTPOLE = Policy.load(ROOT / "tests/stored/1/cartpole-model.policy")
LEANS = [0.01, 0.02, 0.04, -0.03, 0.15, -0.15]
OPTIONS = {"arm": True, "lock_step": True, "timeout_s": 20, "waive": ["jump"]}  # LEANS do leap


def read_exactly(wire, size):
    while len(wire.unread) < size:
        data = wire.read(30)
        assert data
        wire.unread += data
    data, wire.unread = wire.unread[:size], wire.unread[size:]
    return data


def check(seen, sent, positions_m, count_n, count_rad):
    """The host read what the rig meant, and the rig got what the policy said."""
    seen = [item for item in seen if not item.waiting_for]
    assert [item.signals[0] for item in seen] == pytest.approx(positions_m, abs=1e-6)
    assert [item.signals[1] for item in seen] == pytest.approx(LEANS, abs=count_rad)
    assert sent == pytest.approx([item.command for item in seen], abs=count_n * 1.01)
    assert min(sent) < -1 < 1 < max(sent) <= 3


def test_the_physical_cartpole(wire, background):
    def sealed(body):
        return body + bytes([maxim_crc8(body)])

    def state(step, lean_rad):
        angle = round(lean_rad / math.tau * 4096) % 4096
        time_us = (2**32 - 50_000 + 20_000 * step) % 2**32
        payload = struct.pack(
            "<hfhfhBIIHH", angle, 0, -100 * max(step, 0), 0, 0, 0, 20_000, time_us, 0, 0
        )
        return sealed(bytes([0xAA, 0xCC, 31]) + payload)

    def motor():
        while (head := read_exactly(wire, 3)) == b"\xaa\xc1\x05":
            read_exactly(wire, 2)
        frame = head + read_exactly(wire, 5)
        assert (frame, head) == (sealed(frame[:-1]), b"\xaa\xc8\x08")
        return struct.unpack("<i", frame[3:7])[0] * 0.001

    seen, sent, rig = [], [], load_rig(example_rig("physical-cartpole"), wire.port)
    running = background(run, CARTPOLE, rig, on_exchange=seen.append, **OPTIONS)
    assert read_exactly(wire, 5) == sealed(b"\xaa\xc1\x05\x01")
    for step in range(-24, 0):
        wire.write(state(step, LEANS[0]))
        assert motor() == 0
    for step, lean_rad in enumerate(LEANS):
        frame = state(step, lean_rad)
        assert len(frame) == 31
        wire.write(frame[:9] + bytes([frame[9] ^ 1]) + frame[10:] + frame)
        sent.append(motor())
    wire.write(state(len(LEANS), math.pi))
    assert (running.result().stop_reason, running.result().bad_frames) == (Reason.LIMIT, 6)
    assert [motor(), motor(), motor()] == [0, 0, 0]
    check(seen, sent, [-0.0085 * step for step in range(6)], 0.001, math.tau / 4096)


def test_the_furuta_pendulum(wire, background):
    def request():
        start, kind, is_reversed, magnitude = struct.unpack("<2sBBH", read_exactly(wire, 6))
        assert (start, kind) == (b"\x10\x02", 1)
        return 3 * magnitude / 65535 * (-1 if is_reversed else 1)

    def reply(step, lean_rad):
        turns = 0.5 + lean_rad / math.tau - step  # it counts on, however often it swings round
        wire.write(struct.pack("<iiI", max(step, 0), round(turns * 20480), 20_000 * (step + 24)))

    seen, sent, rig = [], [], load_rig(example_rig("furuta"), wire.port)
    running = background(run, CARTPOLE, rig, on_exchange=seen.append, **OPTIONS)
    assert request() == 0
    wire.write(b"\x00" * 5)  # the end of an older reply, which the next poll must flush
    assert request() == 0
    for step in range(-24, 0):
        reply(step, LEANS[0])
        assert request() == 0
    for step, lean_rad in enumerate(LEANS):
        reply(step, lean_rad)
        sent.append(next(filter(None, iter(request, None))))  # past any poll that was repeated
    reply(len(LEANS), math.pi)
    assert running.result().stop_reason == Reason.LIMIT
    assert [request(), request(), request()] == [0, 0, 0]
    check(seen, sent, [step * math.tau * 0.085 / 400 for step in range(6)], 3 / 65535, 1e-3)


@pytest.mark.parametrize(
    ("name", "check_value"),
    [
        ("CRC-8/SAE-J1850", 0x4B),
        ("crc8_autosar", 0xDF),
        ("CRC-16/CCITT-FALSE", 0x29B1),
        ("CRC-16/MODBUS", 0x4B37),
        ("CRC-32", 0xCBF43926),
        ("sum8", 0xDD),
        ("xor8", 0x31),
    ],
)
def test_checksums_give_their_published_values(name, check_value):
    assert find_checksum(name).of(b"123456789") == check_value


BARE = """
    binary.sample = { start = "AA", fields = ["i8 x", "i8 y"] }
    binary.command = { start = "55", fields = ["u8 mode", "i8 u"], end = "0D" }
    command = { scale = 0.1, beside.mode = 7 }
"""


def test_without_a_checksum_a_frame_that_another_ran_into_is_dropped(tmp_path):
    assert samples_in(taped(tmp_path, BARE), b"\xaa\x01\xaa\x02\x03") == [(2, 3)]


def test_a_command_is_rounded_to_the_nearest_count(tmp_path):
    link = taped(tmp_path, BARE)
    assert [packet_for(link, value) for value in (0.3, -0.3)] == [b"U\7\3\r", b"U\7\xfd\r"]


def test_a_simulated_rig_saturates_a_signal_and_never_flips_its_sign(tmp_path):
    assert taped(tmp_path, BARE).sample_packets([200, -200]) == [b"\xaa\x7f\x80"]

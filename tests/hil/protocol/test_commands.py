"""Several commands in each wire format, against bytes that are written out here."""

import struct

import can
import pytest

from rigloop.controller import InputError, Interface
from tests.hil.imitations import samples_in, taped

INTERFACE = Interface(
    period_s=0.02,
    signals=[{"name": "x", "unit": "deg", "wrap": 360}],
    commands=[{"name": name, "unit": "V", "range": (-8, 8), "safe": 0} for name in ("a", "b")],
)
DBC = """
BO_ 16 State: 2 Rig
 SG_ x : 0|16@1- (0.01,0) [0|0] "deg" Host
BO_ 32 Both: 4 Host
 SG_ a : 0|16@1- (0.01,0) [0|0] "V" Rig
 SG_ b : 16|16@1- (0.01,0) [0|0] "V" Rig
BO_ 33 One: 3 Host
 SG_ motor : 0|8@1+ (1,0) [0|0] "" Rig
 SG_ u : 8|16@1- (1,0) [0|0] "mV" Rig
BO_ 34 Paged: 3 Host
 SG_ page M : 0|8@1+ (1,0) [0|0] "" Rig
 SG_ a m1 : 8|16@1- (0.01,0) [0|0] "V" Rig
 SG_ b m2 : 8|16@1- (0.01,0) [0|0] "V" Rig
"""
CAN = 'can = { interface = "virtual", dbc = "rig.dbc" }\nsignals.x.from = "State.x"\n'
BINARY = 'binary.sample = { start = "AA", fields = ["f32 x"] }\nbinary.command.start = "BB"\n'
BY_ADDRESS = BINARY + (
    'binary.command.fields = ["u8 motor", "i16 u"]\n'
    'commands.a = { unit = "mV", beside.motor = 1 }\n'
    'commands.b = { unit = "mV", beside.motor = 2 }'
)
SIGNED = BINARY + (
    'binary.command.fields = ["u8 a", "u8 a_back", "u8 b", "u8 b_back"]\n'
    "commands = { a.scale = 0.05, b.scale = 0.05 }\n"
)
TWO_MESSAGES = CAN + 'commands = { a.to = "One.u", b.to = "Paged.b" }'
# Each rig file, and what it sends for a = 1.5 and b = -2.
FORMATS = {
    "plain": ("version = 1", b"1.5,-2\n"),
    "template": ('text.command = "M {b:.1f} {a:+03d}"\ncommands.a.scale = 0.5', b"M -2.0 +03\n"),
    "two lines": ('text.command = "Q1 {a}\\nQ2 {b}"\ncommands.b.sign = -1', b"Q1 1.5\nQ2 2\n"),
    "one frame": (
        BINARY + 'binary.command.fields = ["f32 b", "f32 a"]',
        b"\xbb" + struct.pack("<ff", -2, 1.5),
    ),
    "addresses": (BY_ADDRESS, struct.pack("<BBhBBh", 0xBB, 1, 1500, 0xBB, 2, -2000)),
    "directions": (
        SIGNED + 'binary.command.direction = { a = "a_back", b = "b_back" }',
        bytes([0xBB, 30, 0, 40, 1]),
    ),
    "one message": (
        CAN + 'commands = { a.to = "Both.a", b.to = "Both.b" }',
        [(32, struct.pack("<hh", 150, -200))],
    ),
    "two messages": (
        TWO_MESSAGES,
        [(33, struct.pack("<Bh", 0, 1500)), (34, struct.pack("<Bh", 2, -200))],
    ),
    "pages": (
        CAN + 'commands = { a.to = "Paged.a", b.to = "Paged.b" }',
        [(34, struct.pack("<Bh", 1, 150)), (34, struct.pack("<Bh", 2, -200))],
    ),
    "one signal": (
        CAN + 'commands.a = { to = "One.u", beside.motor = 1 }\n'
        'commands.b = { to = "One.u", beside.motor = 2 }',
        [(33, struct.pack("<Bh", 1, 1500)), (33, struct.pack("<Bh", 2, -2000))],
    ),
}


@pytest.fixture
def linked(tmp_path):
    return lambda text: taped(tmp_path, text, DBC, INTERFACE)


def commands_in(link, data):
    if isinstance(data, list):
        data = [
            can.Message(arbitration_id=id, data=body, is_extended_id=False) for id, body in data
        ]
    link.port.incoming = data
    return link.receive_commands(0)


@pytest.mark.parametrize("name", FORMATS)
def test_the_host_writes_them_and_the_rig_reads_them(linked, name):
    text, expected = FORMATS[name]
    link = linked(text)
    link.send_commands([1.5, -2])
    if link.is_broadcast:
        assert [(item.arbitration_id, item.data) for item in link.port.written] == expected
    else:
        assert b"".join(link.port.written) == expected
    assert commands_in(link, expected * 2) == [pytest.approx((1.5, -2))] * 2
    assert link.tally.bad_frames == 0


@pytest.mark.parametrize(
    ("name", "part", "complaint"),
    [
        ("plain", b"1\n", "each line must hold 2 commands"),
        ("plain", b"1,\n", "each line must hold 2 commands"),
        ("plain", b"1,2,3\n", "each line must hold 2 commands"),
        ("two lines", b"Q1 7\n", "came without b"),
        ("addresses", struct.pack("<BBh", 0xBB, 1, 7), "came without b"),
        ("two messages", [(33, bytes(3))], "came without b"),
    ],
)
def test_a_step_that_is_not_whole_is_a_bad_frame(linked, name, part, complaint):
    text, whole = FORMATS[name]
    link = linked(text)
    assert commands_in(link, part + whole) == [pytest.approx((1.5, -2))]
    assert (link.tally.bad_frames, complaint in link.tally.complaint) == (1, True)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("two lines", b"Q2 7\n"),
        ("addresses", struct.pack("<BBh", 0xBB, 2, 7)),
        ("two messages", [(34, bytes([2, 7, 0]))]),
    ],
)
def test_the_end_of_one_step_never_joins_the_start_of_the_next(linked, name, part):
    text, whole = FORMATS[name]
    assert commands_in(linked(text), part + whole) == [pytest.approx((1.5, -2))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('text.command = "M{a}"', "should hold {b} once"),
        ('text.command = "M{command}"', "unknown command 'command'"),
        ('text.command = "{a:d}{b:d}"', "would run together"),
        ("command.scale = 2", "give each a table of its own"),
        ("commands.c.scale = 2", "unknown command 'c'"),
        (BINARY + 'binary.command.fields = ["f32 u"]', "both go to u"),
        (SIGNED + 'binary.command.direction = "a_back"', "give each field its own"),
        (CAN + 'commands.a.to = "Both.a"', "commands.b.to: this key is required"),
        (CAN + 'commands = { a.to = "Both.a", b.to = "Both.a" }', "both go to a"),
        (
            CAN + 'commands = { a = { to = "Both.a", beside.b = 1 }, b.to = "Both.b" }',
            "commands.a.beside: b carries b",
        ),
        ("references.target = {}", "the task has no"),
    ],
)
def test_a_rig_file_that_cannot_carry_them_is_refused(linked, text, cause):
    with pytest.raises(InputError) as raised:
        linked(text)
    assert cause in str(raised.value)


def test_an_angle_may_come_in_any_turn_and_keeps_its_digits(linked):
    link = linked("version = 1")
    assert samples_in(link, b"190\n-36000000.125\n1e30\n") == [(-170,), (-0.125,), (None,)]
    assert link.tally.bad_frames == 1

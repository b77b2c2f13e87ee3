"""A rig for each kind of link, written from the format's description with none of rigloop's code.

Each sends x and y, and takes u. Their policy answers u = -2 x, so a command shows its sample.
"""

import binascii
import re
import struct
import time

from rigloop.controller import Command, Interface, Knots, Policy, Signal, Table
from rigloop.hil import load_rig
from tests.hil.wires import SocketWire, Wire

SAFE = 0.5
POLL = "poll"


def mirror_policy(period_s=0.02):
    interface = Interface(
        period_s=period_s,
        signals=[
            Signal(name="x", unit="m", range=(-2, 2), limits=(-1, 1)),
            Signal(name="y", range=(-2, 2)),
        ],
        command=Command(name="u", unit="N", range=(-3, 3), safe=SAFE),
    )
    table = Table.zeros([Knots.at(interface, "x", (-1, 1))]).holding([20000, -20000])
    return Policy(interface, [table])


def rig_from(folder, text, port=None, dbc=None):
    if dbc:
        (folder / "rig.dbc").write_text(dbc)
    (folder / "rig.toml").write_text(text)
    return load_rig(folder / "rig.toml", port)


def maxim_crc8(data):
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x8C if crc & 1 else 0)
    return crc


def cobs_stuffed(data):
    """For frames below 254 bytes."""
    return b"".join(bytes([len(run) + 1]) + run for run in data.split(b"\0")) + b"\0"


def cobs_unstuffed(packet):
    runs = []
    while packet:
        runs.append(packet[1 : packet[0]])
        packet = packet[packet[0] :]
    return b"\0".join(runs)


def slcan_line(frame_id, data, kind="t"):
    size = {12: 9, 16: 10}.get(len(data), len(data))
    digits = 3 if kind.islower() else 8
    return f"{kind}{frame_id:0{digits}X}{size:X}{data.hex().upper()}\r".encode()


class Imitation:
    wire_kind = Wire
    dbc = None
    has_counter = True
    is_polled = is_polled_by_command = False
    garbage = b"\xff\xfe\x80 3,0.4\n"
    filler = b"\n"
    message = rb"([^\n]+)\n"  # finds what the host sends

    def __init__(self):
        self.wire = self.wire_kind()
        self.heard = []
        self.count = 250  # so that a byte wraps around
        self._unread = b""
        self.is_asked = False

    def sample(self, x):
        """The bytes of a new one."""
        self.count += 1
        return self.frame(x, self.count)

    def give(self, data, wait_s=30):
        """Write, once a polled rig has been asked."""
        until_s = time.monotonic() + wait_s
        while self.is_polled and not self.is_asked and time.monotonic() < until_s:
            self.listen(0.02)
        if self.is_asked or not self.is_polled:
            self.listen(0)
            self.is_asked = False
            self.wire.write(data)

    def listen(self, wait_s):
        data = self.wire.read(wait_s)
        self._unread += data
        while found := re.search(self.message, self._unread, re.DOTALL):
            self._unread = self._unread[found.end() :]
            command = self.parse(found[1])
            self.is_asked |= command == POLL or self.is_polled_by_command
            if command not in (POLL, None):
                self.heard.append(round(command, 2))
        return data

    def answer(self):
        """The next live command."""
        before, until_s = len(self.live_commands), time.monotonic() + 30
        while len(self.live_commands) == before:
            assert time.monotonic() < until_s, "the host never answered"
            self.listen(0.05)
        return self.live_commands[before]

    @property
    def live_commands(self):
        return [command for command in self.heard if command != SAFE]


class PlainText(Imitation):
    rig = "version = 1"
    has_counter = False

    def frame(self, x, count):
        return b"%.3f,0\r\n" % x

    def parse(self, line):
        return float(line)


class OverSocket(PlainText):
    wire_kind = SocketWire


class Columns(Imitation):
    rig = """
        [text]
        columns = ["n", "mode", "y", "mm"]
        separator = ";"
        prefix = "D:"
        counter = "n"
        command = "M {command:d} go\\r\\n"
        [signals]
        x = { from = "mm", unit = "mm", sign = -1 }
        [command]
        scale = 0.01
    """

    def frame(self, x, count):
        return b"D:%d;all well;0;%.1f\n" % (count, -1000 * x)

    def parse(self, line):
        return int(re.fullmatch(rb"M (-?\d+) go\r", line)[1]) / 100


class Pairs(PlainText):
    rig = "text.pairs = true"

    def frame(self, x, count):
        return b">y:0\n>x:%.3f\n" % x


class PolledText(Imitation):
    rig = """
        text = { columns = ["x", "y", "n"], counter = "n", command = "4 {command:.3f}" }
        send.poll = "?"
    """
    is_polled = True

    def frame(self, x, count):
        return b"%.3f\t0\t%d\r\n" % (x, count)

    def parse(self, line):
        return POLL if line == b"?" else float(line.removeprefix(b"4 "))


class StartBytes(Imitation):
    rig = """
        [binary]
        byte_order = "big"
        [binary.sample]
        start = "AA 55"
        fields = ["u8 n", "f32 x", "i16 y"]
        counter = "n"
        checksum = "CRC-16/CCITT-FALSE"
        checksum_from = 2
        [binary.command]
        start = "AA 56"
        fields = ["i16 u"]
        checksum = "CRC-8/MAXIM"
        [command]
        scale = 0.001
    """
    garbage = b"\x01\xaa\x55\x02\xaa"
    message = rb"(\xaa\x56...)"

    def frame(self, x, count):
        payload = struct.pack(">Bfh", count % 256, x, 0)
        return b"\xaa\x55" + payload + struct.pack(">H", binascii.crc_hqx(payload, 0xFFFF))

    def parse(self, frame):
        assert frame[-1] == maxim_crc8(frame[:-1])
        return struct.unpack(">h", frame[2:4])[0] / 1000


class Cobs(Imitation):
    rig = """
        [binary]
        sample = { cobs = true, fields = ["f32 x", "f32 y", "u8 n"], counter = "n", checksum = "crc32" }
        command = { cobs = true, fields = ["u16 n", "f32 u"], counter = "n", checksum = "crc32" }
    """  # noqa: E501
    garbage = b"\x09\xff\xfe\x00"
    filler = b"\0"
    message = rb"([^\0]+)\0"
    _last_count = -1

    def frame(self, x, count):
        payload = struct.pack("<ffB", x, 0, count % 256)
        return cobs_stuffed(payload + struct.pack("<I", binascii.crc32(payload)))

    def parse(self, packet):
        frame = cobs_unstuffed(packet)
        count, command, crc = struct.unpack("<HfI", frame)
        assert (crc, count > self._last_count) == (binascii.crc32(frame[:-4]), True)
        self._last_count = count
        return command


class BareReplies(Imitation):
    rig = """
        binary.sample = { fields = ["f32 x", "f32 y", "u32 n"], counter = "n" }
        binary.command = { start = "10 02", fields = ["u8 back", "u16 u"], direction = "back" }
        command.scale = 0.001
        send.poll = "command"
    """
    is_polled = is_polled_by_command = True
    garbage = b"\xff" * 17
    message = rb"\x10\x02(...)"

    def frame(self, x, count):
        return struct.pack("<ffI", x, 0, count)

    def parse(self, frame):
        back, size = struct.unpack("<BH", frame)
        return size / (-1000 if back else 1000)


class Slcan(Imitation):
    rig = """
        [can]
        interface = "slcan"
        bitrate = 500000
        dbc = "rig.dbc"
        options.sleep_after_open = 0
        messages.STATE = { counter = "N", checksum = "SUM", algorithm = "toyota" }
        messages.DRIVE = { counter = "N", checksum = "SUM", algorithm = "tesla" }
        [signals]
        x.from = "STATE.X"
        y.from = "STATE.Y"
        [command]
        to = "DRIVE.U"
    """
    dbc = """
BO_ 291 STATE: 7 RIG
 SG_ X : 0|32@1- (1,0) [0|0] "cm" HOST
 SG_ Y : 32|8@1- (1,0) [0|0] "" HOST
 SG_ N : 40|4@1+ (1,0) [0|15] "" HOST
 SG_ SUM : 48|8@1+ (1,0) [0|255] "" HOST
BO_ 513 DRIVE: 4 HOST
 SG_ U : 7|16@0- (0.001,0) [-10|10] "N" RIG
 SG_ N : 16|8@1+ (1,0) [0|255] "" RIG
 SG_ SUM : 24|8@1+ (1,0) [0|255] "" RIG
SIG_VALTYPE_ 291 X : 1;
"""
    garbage = b"t0098000000Z000000000\r\xff\xfe\rt12\r\at1232AABB\r"
    filler = b"\r"
    message = rb"t2014([0-9A-F]{8})\r"
    _last_count = -1

    def frame(self, x, count):
        data = struct.pack("<fbB", 100 * x, 0, count % 16)
        return slcan_line(0x123, data + bytes([(7 + 0x01 + 0x23 + sum(data)) % 256]))

    def parse(self, text):
        data = bytes.fromhex(text.decode())
        command, count, checksum = struct.unpack(">hBB", data)
        assert checksum == (0x02 + 0x01 + sum(data[:3])) % 256
        assert count != self._last_count
        self._last_count = count
        return command / 1000


class SlcanFd(Slcan):
    """Extended IDs, and a sample in two multiplexed frames."""

    rig = """
        [can]
        interface = "slcan"
        bitrate = 500000
        fd = true
        data_bitrate = 2000000
        dbc = "rig.dbc"
        options.sleep_after_open = 0
        messages.STATE.counter = "N"
        [signals]
        x.from = "STATE.X"
        y.from = "STATE.Y"
        [command]
        to = "DRIVE.U"
        beside.ENABLE = "ON"
    """
    dbc = f"""
BO_ {2**31 + 0x12345} STATE: 12 RIG
 SG_ PAGE M : 0|8@1+ (1,0) [0|0] "" HOST
 SG_ N : 8|8@1+ (1,0) [0|0] "" HOST
 SG_ X m1 : 64|32@1- (1,0) [0|0] "m" HOST
 SG_ Y m2 : 64|32@1- (1,0) [0|0] "" HOST
BO_ {2**31 + 0x54321} DRIVE: 12 HOST
 SG_ MODE M : 0|8@1+ (1,0) [0|0] "" RIG
 SG_ ENABLE : 8|8@1+ (1,0) [0|0] "" RIG
 SG_ SPEED m0 : 64|32@1- (1,0) [0|0] "rpm" RIG
 SG_ U m3 : 64|32@1- (0.001,0) [0|0] "N" RIG
VAL_ {2**31 + 0x54321} ENABLE 0 "OFF" 1 "ON" ;
SIG_VALTYPE_ {2**31 + 0x12345} X : 1;
"""
    message = rb"B000543219([0-9A-F]{24})\r"

    def frame(self, x, count):
        pages = (
            struct.pack("<BB6xi", 2, 2 * count % 256, 0),
            struct.pack("<BB6xf", 1, (2 * count + 1) % 256, x),
        )
        return b"".join(slcan_line(0x12345, page, "B") for page in pages)

    def parse(self, text):
        mode, enable, command = struct.unpack("<BB6xi", bytes.fromhex(text.decode()))
        assert (mode, enable) == (3, 1)
        return command / 1000


LINKS = [
    PlainText,
    OverSocket,
    Columns,
    Pairs,
    PolledText,
    StartBytes,
    Cobs,
    BareReplies,
    Slcan,
    SlcanFd,
]


class Tape:
    """A port that gives what a test has put on it, for parsers that need no wire."""

    def __init__(self):
        self.incoming, self.written = b"", []

    def read(self, wait_s):
        data, self.incoming = self.incoming, b""
        return data

    def write(self, packet):
        self.written.append(packet)


def taped(folder, text, dbc=None, interface=None):
    link = rig_from(folder, text, dbc=dbc).link(interface or mirror_policy().interface)
    link.port = Tape()
    return link


def samples_in(link, data):
    link.port.incoming = data
    return link.receive_samples(0)


def packet_for(link, command):
    link.send_commands([command])
    return link.port.written[-1]

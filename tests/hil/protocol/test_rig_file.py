from pathlib import Path

import pytest

from rigloop.controller import InputError
from rigloop.hil import Pty, copy_rig, load_rig
from tests.hil.imitations import StartBytes, mirror_policy, rig_from, samples_in, taped
from tests.hil.protocol.test_can import DBC, RIG

BINARY = StartBytes.rig


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("version = 2", "so upgrade"),
        ("[serial\n", "not valid TOML"),
        ("[cann]", "did you mean 'can'"),
        ("[text]\n[binary]", "one format"),
        ("signals.x = { form = 'a' }", "did you mean 'from'"),
        ("signals.x = 'a'", "signals.x: should be a table"),
        ("signals.xx = {}", "unknown signal 'xx'"),
        ("signals.x.scale = 0", "scale cannot be 0"),
        ("signals.x.scale = '0,5'", "signals.x.scale: should be a valid number"),
        ("signals.x = { scale = 2, unit = 'mm' }", "not both"),
        ("signals.x.unit = 'deg'", "no conversion is known"),
        ("signals.x.constant = 1.5", "must be within -1 to 1 m"),
        ("signals.x = { constant = 1, scale = 2 }", "takes no other key"),
        ("signals = { x.constant = 0, y.timeout_s = 1 }", "one at least must come from the rig"),
        ("watch.x.equals = 1", "uses this name already"),
        ("watch.volts = {}", "either equals or limits"),
        ("watch.mode = { equals = 8, before_arm = nan }", "before_arm: should be a number, a list"),
        ("watch.mode = { equals = 8, before_arm = '1' }", "before_arm: should be a number, a list"),
        ("watch.mode = { equals = 8, before_arm = 1 }", "there is no send.on_arm"),
        ("text.columns = ['x', 'z']", "unknown column 'y'"),
        ("text.command = '{command.__class__}'", "should hold one of"),
        ("text.command = '{command:d}'", "cannot carry the safe value, 0.5"),
        ("text.command = '{command:d}'\ncommand.scale = 10", "too coarse"),
        ('text.separator = "\\n"', "need send.poll"),
        ("send.on_arm = 5", "send.on_arm: should be a line of text"),
        (BINARY.replace("0.001", "0.00001"), "u holds only -0.32768 to 0.32767"),
        (BINARY.replace("i16 u", "u16 u"), "u holds only 0 to"),
        (BINARY.replace("i16 y", "int y"), "unknown type 'int'"),
        (BINARY.replace("AA 55", "AA 5"), "should be bytes in hex"),
        (BINARY.replace('start = "AA 55"', ""), "nothing marks where a frame begins"),
        (BINARY.replace("CRC-8/MAXIM", "CRC-8"), "give the whole name"),
        (BINARY.replace("MAXIM", "MAXUM"), "try sum8, xor8, CRC8-MAXIM"),
        (BINARY.replace('"i16 u"', '"i16 v", "u8 mode"'), "command.to: name the command's field"),
        (RIG.replace("STATE.X", "X"), "as Message.Signal"),
        (RIG.replace("STATE.X", "state.X"), "did you mean 'STATE'"),
        (RIG.replace("rig.dbc", "other.dbc"), "cannot read .*other.dbc"),
        (RIG.replace("rig.dbc", "rig.toml"), "no DBC file"),
        (RIG + "beside.BRAKE = 16", "DRIVE.BRAKE cannot hold 16"),
        (RIG + "[send]\npoll.message = 'DRIVE'", "sent without --arm"),
        (RIG + "[send]\non_stop.id = 4000", "needs extended = true"),
        (RIG + "[can.messages.STATE]\nchecksum = 'BYTE'", "and algorithm"),
        (RIG + "[can.messages.STATE]\nchecksum = 'BYTE'\nalgorithm = 'honda'", "has 4 bits"),
        (RIG.replace("virtual", "sockctcan"), "did you mean 'socketcan'"),
        (RIG.replace("virtual", "slcan"), "there is no serial port test"),
        ("version = 1", "names no port"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        rig_from(tmp_path, text, dbc=DBC).open(mirror_policy().interface, 1)


def test_only_slcan_is_played_on_a_pty(tmp_path):
    with pytest.raises(InputError, match="needs interface"):
        Pty(rig_from(tmp_path, RIG))


def test_a_rig_file_from_windows_gives_the_same(tmp_path):
    link = taped(tmp_path, '\ufeff[signals]\r\nx = { unit = "cm" }  # café\r\n')
    assert samples_in(link, b"50,1\n") == [(0.5, 1)]


def test_an_example_is_copied_with_its_dbc_and_replaces_nothing():
    assert copy_rig("cruise", "car.toml") == [Path("car.toml"), Path("cruise.dbc")]
    assert copy_rig("cruise", "van.toml") == [Path("van.toml")]
    Path("cruise.dbc").write_text("mine")
    for name in ("car.toml", "bus.toml"):
        with pytest.raises(InputError, match="exists already"):
            copy_rig("cruise", name)
    assert (Path("cruise.dbc").read_text(), Path("bus.toml").exists()) == ("mine", False)
    with pytest.raises(InputError, match="copy it first"):
        load_rig("odrive")

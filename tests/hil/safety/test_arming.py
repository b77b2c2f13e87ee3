import pytest

from rigloop.controller import InputError, Signal
from rigloop.controller.interface import Dynamics, Machine
from rigloop.hil.safety import Channel, Waiver, parse_waivers, require_bounds, require_declared
from tests.hil.safety.bench import X, Y

MOVED = Dynamics(max_second_difference=1)
END_STOP = (
    "nothing limits rail, so the machine could run into its end stop; have the rig send it, and "
    "give it limits in the task's [[rig.watch]] or the rig file's [watch]. If the machine is safe "
    "without, add --waive limits"
)
UNBOUNDED = (
    "no signal that the command moves has limits, so nothing would stop the machine; give one "
    "limits in the task, or in the rig file's [watch]. If the machine is safe without, add "
    "--waive limits"
)


def refusal(check, *arguments):
    try:
        check(*arguments)
    except InputError as error:
        return str(error)
    return ""


def test_an_angle_with_no_limits_needs_one_on_its_speed():
    signals = [Channel.of(Signal(name=name, wrap=360)) for name in ("vane", "bearing")]
    assert refusal(require_bounds, Machine(dynamics={"bearing": MOVED}), signals, []) == (
        "bearing may turn without end, and nothing limits its speed; give limits to a speed that "
        "the rig sends, in the task or in the rig file's [watch]. If the machine is safe at its "
        "top speed, add --waive limits"
    )


def test_waivers_are_named():
    assert parse_waivers([]) == set()
    assert parse_waivers("jump") == {Waiver.JUMP}
    assert parse_waivers(iter(["stuck", "jump", "counters", "limits"])) == set(Waiver)


def test_an_unknown_waiver_is_refused():
    assert refusal(parse_waivers, ["jump", "all"]) == (
        "unknown check to waive 'all'; choose from: stuck, jump, counters, limits"
    )


@pytest.mark.parametrize(
    ("machine", "windows", "expected"),
    [
        ({"dynamics": {"x": MOVED}}, {}, ""),
        ({"dynamics": {"y": MOVED}}, {}, UNBOUNDED),
        ({}, {}, UNBOUNDED),
        ({"is_a_filter": True}, {}, ""),
        ({}, {"volts": (10, 14)}, ""),
        ({}, {"drive": (8, 8)}, UNBOUNDED),
        ({"dynamics": {"x": MOVED}, "end_stops": ["x"]}, {}, ""),
        ({"dynamics": {"x": MOVED}, "end_stops": ["x", "rail"]}, {}, END_STOP),
        ({"end_stops": ["rail"]}, {"rail": (1, 2)}, ""),
        ({"end_stops": ["rail"]}, {"cart": (-0.5, 0.5)}, ""),
        ({"end_stops": ["rail"]}, {"volts": (0, 14)}, END_STOP),
        ({"end_stops": ["rail"]}, {"volts": (-14, 0)}, END_STOP),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else None,
)
def test_something_must_bound_the_machine(machine, windows, expected):
    watched = [Channel.watched(*item) for item in windows.items()]
    signals = [Channel.of(X), Channel.of(Y)]
    assert refusal(require_bounds, Machine(**machine), signals, watched) == expected


def test_counters_and_checksums_must_be_declared():
    assert refusal(require_declared, []) == ""
    assert refusal(require_declared, ["Alive", "Crc"]) == (
        "the rig file does not declare Alive, Crc, so an old or damaged frame would pass for a "
        "good one; name each as a counter or a checksum, for CAN in [can.messages]. If it is "
        "neither, add --waive counters"
    )

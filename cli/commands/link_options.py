"""The options that say where a rig is, and words for what is on its wire."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from ..console import counted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...controller import Interface
    from ...hil import RigFile, RunReport, Serial

Result = TypeVar("Result")
Port = Annotated[
    str | None,
    Option(
        "--serial",
        metavar="PORT",
        help="A device such as /dev/ttyACM0 or COM3, or a URL. It replaces a rig file's port.",
    ),
]
Rig = Annotated[
    Path | None,
    Option("--rig", metavar="FILE.toml", help="A rig file, for anything but plain text lines."),
]
Baud = Annotated[int | None, Option(metavar="N", help="Bits a second. Default: 115200.")]
LockStep = Annotated[
    bool, Option("--lock-step", help="For simulated rigs: each side waits for the other.")
]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="The longest silence. Default: 5 periods; 5 s in lock-step."),
]
Waive = Annotated[
    list[str] | None,
    Option(
        "--waive",
        metavar="CHECK",
        help="Go without one: stuck, jump, counters or limits. May be repeated, and is logged.",
    ),
]
LogFile = Annotated[
    Path | None, Option("--log", metavar="FILE.csv", help="A new file. Default: in rigloop-logs/.")
]


def connect(port: str | None, rig: Path | None, baud: int | None) -> "Serial | RigFile":
    from ... import hil
    from ...controller import InputError

    if rig is not None:
        return hil.load_rig(rig, port, baud)
    if port is None:
        raise InputError("give --serial PORT or --rig FILE.toml")
    return hil.Serial(port) if baud is None else hil.Serial(port, baud)


def however_it_ends(kind: type[Result], work: Callable[[], Result]) -> Result:
    """After Ctrl-C or an unexpected error too, the user must hear how the rig was left."""
    try:
        return work()
    except (KeyboardInterrupt, Exception) as error:
        if not isinstance(result := getattr(error, "result", None), kind):
            raise
        return result


def describe_waivers(report: "RunReport") -> str:
    return f" Waived: {', '.join(report.waived)}." * bool(report.waived)


def describe_ending(interface: "Interface", armed: bool, safe_value_sent: bool) -> str:
    command = interface.command
    if not armed:
        sent = (
            "only the safe value was sent, as the poll"
            if safe_value_sent
            else "no command was sent"
        )
        return f"Not armed, so {sent}; add --arm to take control."
    if safe_value_sent:
        return f"Sent the safe value, {quantity(command.name, command.safe, command.unit, 'g')}."
    return "The safe value COULD NOT be sent: make the rig safe by other means."


def describe_counts(missed_deadlines: int, bad_frames: int) -> str:
    return f"{counted(missed_deadlines, 'missed deadline')}, {counted(bad_frames, 'bad frame')}"


def describe_signals(interface: "Interface", values: "Sequence[float]") -> str:
    pairs = zip(interface.signals, values, strict=False)
    return ", ".join(quantity(signal.name, value, signal.unit) for signal, value in pairs)


def quantity(name: str, value: float, unit: str, form: str = "+.4f") -> str:
    return f"{name} {value:{form}} {unit}".rstrip()

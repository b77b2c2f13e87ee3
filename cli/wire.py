"""The commands that work on a wire: run and plant."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .options import Json, PolicyFile, Seed, TaskName
from .output import command_line, counted, live_line, note, show

if TYPE_CHECKING:
    from ..controller import Interface
    from ..hil import Exchange, RunReport

Baud = Annotated[int, Option(metavar="N", help="Bits a second.")]
LockStep = Annotated[
    bool, Option("--lock-step", help="For simulated rigs: each side waits for the other.")
]
Duration = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop after this much control. Default: never.")
]
_SERIAL_HELP = "A device such as /dev/ttyACM0 or COM3."


def run(
    policy_file: PolicyFile,
    serial: Annotated[str, Option(metavar="PORT", help=_SERIAL_HELP)],
    baud: Baud = 115200,
    arm: Annotated[bool, Option("--arm", help="Send commands. Without it, only watch.")] = False,
    duration: Duration = None,
    lock_step: LockStep = False,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The longest silence. Default: 5 periods.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Control a rig with a policy. Nothing is sent without --arm."""
    from .. import hil, sim
    from ..controller import Policy

    policy, connection = Policy.load(policy_file), hil.Serial(serial, baud)
    newest: Exchange | None = None

    def keep(exchange: "Exchange") -> None:
        nonlocal newest
        newest = exchange

    try:
        with live_line(lambda: _describe_exchange(newest, policy.interface, arm)):
            report = hil.run(
                policy,
                connection,
                arm=arm,
                duration_s=duration,
                lock_step=lock_step,
                timeout_s=timeout,
                on_exchange=keep,
            )
    except sim.Interrupted as interrupted:
        report = interrupted.result
    if newest is not None and not arm:
        note(_describe_exchange(newest, policy.interface, arm))
    show(describe_run(report, policy.interface, arm), as_json, asdict(report))
    return report.ok


def plant(
    task_name: TaskName,
    serial: Annotated[str | None, Option(metavar="PORT", help=_SERIAL_HELP)] = None,
    pty: Annotated[bool, Option("--pty", help="Create a port, and print its name.")] = False,
    baud: Baud = 115200,
    seed: Seed = 0,
    episode: Annotated[
        int, Option(metavar="N", min=0, max=10**9, help="Which of that seed's episodes to play.")
    ] = 0,
    duration: Duration = None,
    lock_step: LockStep = False,
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="The longest silence. Default: 5 periods; 5 s in lock-step."
        ),
    ] = None,
    as_json: Json = False,
) -> bool:
    """Play a task's plant as a rig, for `run` or a board to control."""
    from .. import hil, sim
    from ..controller import InputError

    if pty == (serial is not None):
        raise InputError("give either --serial PORT or --pty")
    task = sim.load_task(task_name)
    connection = hil.Pty() if serial is None else hil.Serial(serial, baud)

    def announce() -> None:
        note(f"Playing {task.name} on {connection.port}, held until a host takes over.")
        if pty:
            words = ["run", "POLICY", "--serial", connection.port, "--arm"]
            note(f"In another terminal: {command_line(*words, *['--lock-step'] * lock_step)}")

    try:
        report = hil.play(
            task,
            connection,
            seed=seed,
            episode=episode,
            duration_s=duration,
            lock_step=lock_step,
            timeout_s=timeout,
            on_ready=announce,
        )
    except sim.Interrupted as interrupted:
        report = interrupted.result
    counts = f"{counted(report.steps, 'step')}, {counted(report.bad_frames, 'bad frame')}"
    show(f"Stopped: {report.detail}. {counts}.", as_json, asdict(report))
    return report.ok


def describe_run(report: "RunReport", interface: "Interface", armed: bool) -> str:
    command = interface.command
    if not armed:
        ending = "Not armed, so nothing was sent; add --arm to take control."
    elif report.safe_value_sent:
        ending = f"Sent the safe value, {_quantity(command.name, command.safe, command.unit, 'g')}."
    else:
        ending = "The safe value COULD NOT be sent: make the rig safe by other means."
    return (
        f"Stopped: {report.detail}. {ending}\n{counted(report.steps, 'step')}, "
        f"{counted(report.missed_deadlines, 'missed deadline')}, "
        f"{counted(report.bad_frames, 'bad frame')}."
    )


def _describe_exchange(exchange: "Exchange | None", interface: "Interface", armed: bool) -> str:
    if exchange is None:
        return "Waiting for the first sample."
    signals = ", ".join(
        _quantity(signal.name, value, signal.unit)
        for signal, value in zip(interface.signals, exchange.signals, strict=True)
    )
    command = _quantity(interface.command.name, exchange.command, interface.command.unit)
    waiting = f" (waiting for {exchange.waiting_for})" if exchange.waiting_for else ""
    return f"{signals}; {'sending' if armed else 'not armed, would send'} {command}{waiting}"


def _quantity(name: str, value: float, unit: str, form: str = "+.4f") -> str:
    return f"{name} {value:{form}} {unit}".rstrip()

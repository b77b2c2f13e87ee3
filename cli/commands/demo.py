"""The whole path in one command: learn, evaluate, run over a wire, export, verify, emulate."""

import os
import threading
import time
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import command_line, counted, show
from .evaluating import describe_evaluation
from .firmware import describe_verification
from .learning import describe_training, train_with_progress
from .wire import describe_run

if TYPE_CHECKING:
    from ...controller import Policy
    from ...sim import Task

_CHIP_PROBES, _CHIP_DURATION_S = 10_000, 10.0  # so that the step takes only a few seconds
_PATIENCE_S = 5.0


def demo(
    folder: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="A new folder. Default: rigloop-demo."),
    ] = None,
) -> bool:
    """Learn the pendulum, balance a simulated rig, and export verified C."""
    from ... import firmware_export, sim

    folder = _make_folder(folder)
    task_file, policy_file = folder / "pendulum.toml", folder / "pendulum.policy"
    header = folder / "balance.h"
    sim.copy_task("pendulum", task_file)
    task = sim.load_task(task_file)

    show("1. Learn to balance a pole, from nothing but its falls")
    started_s = time.monotonic()
    training = train_with_progress(task, "pod", 0)
    _show_indented(describe_training(training, task, time.monotonic() - started_s))
    if training.policy is None:
        return False
    training.policy.save(policy_file)

    show("2. Evaluate the frozen policy")
    _show_indented(describe_evaluation(sim.evaluate(training.policy)))

    show("3. Balance a simulated rig through a serial port")
    balanced = _balance(training.policy, task, folder)

    show("4. Export it as C, and verify that the C decides the same")
    firmware_export.export(training.policy, header)
    verified = _verify(training.policy, header)

    show("5. Put that C on an emulated chip, and let it balance the pole")
    emulated = _emulate(training.policy, task, header)

    show(
        f"\nThe files are in {folder.resolve()}:\n"
        f"  {task_file.name}    the task, to edit\n"
        f"  {policy_file.name}  the learned policy\n"
        f"  {header.name}        the same policy in C\n"
        "  run.csv          the log of step 3; plant.csv has the rig's side of it\n"
        "This task has ideal sensors and ignores the rail, so its policy is not for a real rig.\n"
        "\nTry next:\n"
        f"  {command_line('train', task_file, '--seed', 1)}\n"
        f"  {command_line('train', 'cartpole')}   (the same pole, as a real rig has it)\n"
        f"  {command_line('plant', 'pendulum', '--pty')}   (then `rigloop run`, as it says)"
    )
    return balanced and verified and emulated


def _make_folder(chosen: Path | None) -> Path:
    """Always a new or empty one, so that nothing of an earlier demo is replaced."""
    from ...controller import InputError

    names = (Path("rigloop-demo" + f"-{number}" * (number > 1)) for number in count(1))
    folder = chosen or next(name for name in names if not os.path.lexists(name))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; choose a new folder")
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}; try -o FOLDER") from None
    return folder


def _balance(policy: "Policy", task: "Task", folder: Path) -> bool:
    from ... import hil
    from ...controller import InputError

    try:
        pty = hil.Pty()
    except InputError as error:
        _show_indented(f"Skipped: {error}.")
        return True
    settings = {"duration_s": task.file.duration_s, "lock_step": True}
    playing = settings | {"log": folder / "plant.csv"}
    rig = threading.Thread(target=hil.play, args=(task, pty), kwargs=playing, daemon=True)
    rig.start()
    report = hil.run(policy, hil.Serial(pty.port), arm=True, log=folder / "run.csv", **settings)
    rig.join(_PATIENCE_S)
    _show_indented(f"On {pty.port}, in lock-step. {describe_run(report, policy.interface, True)}")
    return report.ok


def _verify(policy: "Policy", header: Path) -> bool:
    from ... import firmware_export

    try:
        result = firmware_export.verify(policy, header=header)
    except firmware_export.MissingToolError as error:
        _show_indented(f"Exported, but not verified: {error}.")
        return True
    _show_indented(describe_verification(result))
    return result.ok


def _emulate(policy: "Policy", task: "Task", header: Path) -> bool:
    from ... import firmware_export, hil
    from ...controller import InputError
    from ...firmware_export.targets import chip_at_hand

    log = header.with_name("chip.csv")
    try:
        chip = chip_at_hand().name
        with firmware_export.emulate_controller(policy, chip) as board:
            played = hil.play(task, board.rig, lock_step=True, duration_s=_CHIP_DURATION_S, log=log)
    except InputError as error:
        _show_indented(f"Skipped: {error}.")
        return True
    result = firmware_export.verify(policy, chip, header, probes=_CHIP_PROBES)
    replayed = hil.replay(policy, hil.read_log(log))
    _show_indented(
        f"{describe_verification(result)}\nThrough its UART it answered "
        f"{counted(played.steps, 'sample')}, with {counted(replayed.mismatches, 'mismatch')}. "
        f"The log is {log.name}."
    )
    return result.ok and played.stop_reason == hil.Reason.DURATION and not replayed.mismatches


def _show_indented(text: str) -> None:
    show("\n".join(f"   {line}" for line in text.splitlines()))


COMMANDS = {"demo": demo}

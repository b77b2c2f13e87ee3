"""Building each firmware for an emulated chip, and running it in real time on a serial port."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...controller import InputError, Policy
from ...controller.support import StrPath
from ...hil import RigFile, load_rig
from ...sim import Task
from ..codegen import Protocol, render
from ..library import headers
from ..targets import (
    Chip,
    Emulator,
    check_flash,
    check_ptys,
    chips,
    find_chip,
    link_if_it_fits,
    read_limited,
    running,
    scratch_folder,
)
from .emulated_machine import Machine

_NAME = "emulated"
_IMAGE = "firmware.elf"


@dataclass(frozen=True)
class Board:
    emulator: Emulator
    rig_file: Path  # it names this board's port, and lasts as long as the board

    @property
    def rig(self) -> RigFile:
        """The connection to give to `play`, `run` and the like."""
        return load_rig(self.rig_file)


@dataclass(frozen=True)
class RigBoard(Board):
    machine: Machine


@contextmanager
def emulate_controller(policy: Policy, target: str) -> Iterator[Board]:
    """A chip that runs the policy, for `play` to be its plant. Raises InputError."""
    protocol = Protocol.of(policy)
    with _workshop(target) as (chip, folder):
        check_flash(policy, chip)
        main = _compile(chip, folder, headers(protocol, _NAME, policy), "controller")
        link_if_it_fits(policy, chip, folder, _IMAGE, main)
        with running(chip.emulator(folder, _IMAGE, has_bench=False), folder) as emulator:
            yield Board(emulator, _announced(emulator, protocol, folder, with_references=True))


@contextmanager
def emulate_rig(
    task: Task, target: str, *, seed: int = 0, watchdog_s: float | None = None
) -> Iterator[RigBoard]:
    """A chip that runs the rig firmware, with the task's plant behind it. Raises InputError."""
    protocol = Protocol.of(task)
    for each in task.interface.commands:
        each.require_a_known_safe_value()
    watchdog_us = protocol.watchdog_us(watchdog_s)
    own = {f"{_NAME}_machine.h": render("emulated_machine.h.j2", watchdog_us=watchdog_us)}
    with _workshop(target) as (chip, folder):
        main = _compile(chip, folder, headers(protocol, _NAME, None) | own, "rig")
        chip.link(folder, _IMAGE, [main])
        command = chip.emulator(folder, _IMAGE, has_bench=True)
        with closing(Machine(task, seed, folder)) as machine, running(command, folder) as emulator:
            yield RigBoard(emulator, _announced(emulator, protocol, folder), machine)


@contextmanager
def emulate_image(image: StrPath, target: str) -> Iterator[Emulator]:
    """A chip that runs an ELF file, such as a compiled sketch. Raises InputError."""
    contents = read_limited(image, "image")
    with _workshop(target) as (chip, folder):
        if not contents.startswith(b"\x7fELF\x01\x01"):
            raise InputError(
                f"{image} is no ELF file for a chip; a build leaves one beside its .hex"
            )
        machine = int.from_bytes(contents[18:20], "little")
        if machine != chip.elf_machine:
            fitting = " or ".join(other.name for other in chips() if other.elf_machine == machine)
            hint = f"; try --target {fitting}" if fitting else ""
            raise InputError(f"{image} was not built for the {chip.name}{hint}")
        (folder / _IMAGE).write_bytes(contents)
        chip.flash_used(folder, _IMAGE)  # which refuses a damaged file
        with running(chip.emulator(folder, _IMAGE, has_bench=False), folder) as emulator:
            yield emulator


@contextmanager
def _workshop(target: str) -> Iterator[tuple[Chip, Path]]:
    chip = find_chip(target)
    check_ptys()
    chip.check_tools()
    with scratch_folder() as folder:
        yield chip, folder


def _compile(chip: Chip, folder: Path, files: Mapping[str, str], part: str) -> str:
    chip.prepare(folder)
    for file, text in {**files, "main.c": render("emulated_main.c.j2", part=part)}.items():
        (folder / file).write_text(text)
    return chip.compile(folder, "main.c")


def _announced(
    emulator: Emulator, protocol: Protocol, folder: Path, with_references: bool = False
) -> Path:
    """Its rig file, once the firmware listens."""
    emulator.await_boot()
    text = protocol.rig_file(emulator.port, with_references=with_references)
    (folder / "rig.toml").write_text(text)
    return folder / "rig.toml"

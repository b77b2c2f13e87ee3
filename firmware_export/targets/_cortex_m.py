"""What the Cortex-M targets share: arm-none-eabi-gcc without a C library, and QEMU."""

from pathlib import Path

from ..codegen import render
from ._target import Chip
from ._tools import require

# QEMU has no cycle counter. With -icount its clock advances by 2**shift ns for each instruction,
# which is several ticks of SysTick; so that timer counts instructions exactly.
_ICOUNT_SHIFT = 8


class CortexM(Chip):
    size_tool = "arm-none-eabi-size"
    elf_machine = 40
    cost_unit = "instructions"

    machine: str  # QEMU's name for the board
    cpu_flags: tuple[str, ...]
    systick_hz: int

    def __init__(self) -> None:
        self.ticks_per_unit = self.systick_hz * 2**_ICOUNT_SHIFT / 1e9

    def check_tools(self) -> None:
        require({"arm-none-eabi-gcc": "gcc-arm-none-eabi", "qemu-system-arm": "qemu-system-arm"})

    def prepare(self, folder: Path) -> None:
        (folder / "board.h").write_text(render(self.board, systick_hz=self.systick_hz))
        (folder / "memory.ld").write_text(render("cortex_m.ld.j2", ram_bytes=self.ram_bytes))
        (folder / "start.c").write_text(render("cortex_m_start.c.j2"))
        self.compile(folder, "start.c")

    def compiler(self) -> list[str]:
        sections = ["-ffunction-sections", "-fdata-sections"]
        return ["arm-none-eabi-gcc", "-mthumb", *self.cpu_flags, "-Os", "-ffreestanding", *sections]

    def libraries(self) -> list[str]:
        return ["start.o", "-nostdlib", "-Tmemory.ld", "-Wl,--gc-sections", "-lgcc"]

    def runner(self, folder: Path, image: str) -> list[str]:
        counting = ["-icount", f"shift={_ICOUNT_SHIFT}"]
        return [*self._qemu(image), "-serial", "null", "-semihosting", *counting]

    def emulator(self, folder: Path, image: str, has_bench: bool) -> list[str]:
        uart = ["-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"]
        return [*self._qemu(image), *uart, *["-semihosting"] * has_bench]

    def _qemu(self, image: str) -> list[str]:
        unplugged = ["-display", "none", "-monitor", "none", "-nic", "none"]
        return ["qemu-system-arm", "-M", self.machine, *unplugged, "-kernel", image]

"""Where exported C can run. Each file sets `TARGET`, and is found by its name."""

from ._capacity import check_flash, check_ram, link_if_it_fits
from ._emulator import Emulator, check_ptys, running
from ._target import Chip, Target, chip_at_hand, chips, find_chip, find_target
from ._tools import MissingToolError, attempt, cause_of, read_limited, scratch_folder
from .host import Host

__all__ = [
    "Chip",
    "Emulator",
    "Host",
    "MissingToolError",
    "Target",
    "attempt",
    "cause_of",
    "check_flash",
    "check_ptys",
    "check_ram",
    "chip_at_hand",
    "chips",
    "find_chip",
    "find_target",
    "link_if_it_fits",
    "read_limited",
    "running",
    "scratch_folder",
]

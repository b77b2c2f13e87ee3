"""Everything in C: exporting a policy and its firmware, verifying it, and emulating a chip."""

from .emulation import Board, RigBoard, emulate_controller, emulate_image, emulate_rig
from .emulator import Emulator
from .header import export
from .project import Project, export_project
from .tools import MissingToolError
from .verification import Verification, verify

__all__ = [
    "Board",
    "Emulator",
    "MissingToolError",
    "Project",
    "RigBoard",
    "Verification",
    "emulate_controller",
    "emulate_image",
    "emulate_rig",
    "export",
    "export_project",
    "verify",
]

"""Everything in C: exporting a policy and its firmware, verifying it, and emulating a chip."""

from .codegen import export
from .emulation import Board, RigBoard, emulate_controller, emulate_image, emulate_rig
from .library import Project, export_project
from .targets import Emulator, MissingToolError
from .verify import Verification, verify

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

"""Firmware on an emulated chip, behind a serial port."""

from .emulation import Board, RigBoard, emulate_controller, emulate_image, emulate_rig

__all__ = ["Board", "RigBoard", "emulate_controller", "emulate_image", "emulate_rig"]

"""What carries packets: serial ports, ptys, CAN buses, and pipes to a process."""

from .port import Congested, Port, Tally
from .pty import NullModem, Terminal
from .serial_port import DescriptorPort, check_serial, open_serial
from .side_process import SideProcess

__all__ = [
    "Congested",
    "DescriptorPort",
    "NullModem",
    "Port",
    "SideProcess",
    "Tally",
    "Terminal",
    "check_serial",
    "open_serial",
]

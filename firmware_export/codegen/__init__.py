"""Writing C: a policy's header, and the protocol that the firmware speaks."""

from .c_text import render
from .expression import narrowest_type
from .guard import guard_text
from .header import C_NAME, HEADER_SUFFIXES, c_name, export, header_text, prefix_for
from .kalman import FilterInC
from .protocol import KINDS, Protocol
from .steering import FLOATS_PER_COUNT, Floating, Sequences, allowed_counts, ready_counts

__all__ = [
    "C_NAME",
    "FLOATS_PER_COUNT",
    "HEADER_SUFFIXES",
    "KINDS",
    "FilterInC",
    "Floating",
    "Protocol",
    "Sequences",
    "allowed_counts",
    "c_name",
    "export",
    "guard_text",
    "header_text",
    "narrowest_type",
    "prefix_for",
    "ready_counts",
    "render",
]

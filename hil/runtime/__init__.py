"""The host's loop: the guarded link, its pacing, and a session from opening to safe."""

from .plan import SessionPlan, duration_or_forever
from .real_time import real_time_priority, without_collection_pauses
from .references import ReferenceSource
from .rig import Exchange, Rig, only_command
from .run import on_the_wire, run
from .session import RunReport, Session, dry_run
from .timing import Histogram, Percentiles

__all__ = [
    "Exchange",
    "Histogram",
    "Percentiles",
    "ReferenceSource",
    "Rig",
    "RunReport",
    "Session",
    "SessionPlan",
    "dry_run",
    "duration_or_forever",
    "on_the_wire",
    "only_command",
    "real_time_priority",
    "run",
    "without_collection_pauses",
]

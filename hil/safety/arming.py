"""What must be so before a link is opened, and the checks that a user may waive by name."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

from ...controller import InputError
from ...controller.interface import Machine
from ...controller.support import unknown
from .channel import Channel


class Waiver(StrEnum):
    STUCK = "stuck"
    JUMP = "jump"
    COUNTERS = "counters"
    LIMITS = "limits"


def parse_waivers(names: str | Iterable[str]) -> frozenset[Waiver]:
    """Raises InputError."""
    names = [names] if isinstance(names, str) else [*names]
    for name in names:
        if name not in [*Waiver]:
            raise unknown("check to waive", str(name), map(str, Waiver))
    return frozenset(map(Waiver, names))


def require_bounds(
    machine: Machine, signals: Sequence[Channel], watched: Sequence[Channel]
) -> None:
    """Some limit must stop the machine, and one must guard each end stop. Raises InputError.

    `watched` are the task's watched signals, and the rig file's watched values.
    """
    limited = [item.name for item in signals if item.has_limits and item.name in machine.dynamics]
    windows = {item.name: item.allowed for item in watched if item.has_limits}
    # A rig file names its watches freely. A travel's limits span 0, and a battery's do not.
    watches_a_travel = any(low < 0 < high for low, high in windows.values())
    for name in machine.end_stops:
        if not (name in limited or name in windows or watches_a_travel):
            raise InputError(
                f"nothing limits {name}, so the machine could run into its end stop; have the rig "
                "send it, and give it limits in the task's [[rig.watch]] or the rig file's "
                "[watch]. If the machine is safe without, add --waive limits"
            )
    if limited or windows or machine.is_a_filter:
        return
    if turning := [item.name for item in signals if item.wrap and item.name in machine.dynamics]:
        raise InputError(
            f"{turning[0]} may turn without end, and nothing limits its speed; give limits to a "
            "speed that the rig sends, in the task or in the rig file's [watch]. If the machine is "
            "safe at its top speed, add --waive limits"
        )
    raise InputError(
        "no signal that the command moves has limits, so nothing would stop the machine; give "
        "one limits in the task, or in the rig file's [watch]. If the machine is safe without, "
        "add --waive limits"
    )


def require_declared(undeclared: Collection[str]) -> None:
    """Of fields that look like a counter or a checksum. Raises InputError."""
    if undeclared:
        raise InputError(
            f"the rig file does not declare {', '.join(undeclared)}, so an old or damaged frame "
            "would pass for a good one; name each as a counter or a checksum, for CAN in "
            "[can.messages]. If it is neither, add --waive counters"
        )

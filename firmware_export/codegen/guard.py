"""The guard's checks for jumps and stuck signals, as C for firmware that has no host."""

from collections.abc import Iterable

from ...controller import Interface
from ...controller.interface import Machine
from ...hil.safety import Answers, Channel, Gates, GuardSettings, Waiver, timeout_or_default
from .c_text import render
from .translator import Translation, Variable


def guard_text(interface: Interface, machine: Machine, name: str, waived: Iterable[Waiver]) -> str:
    """NAME_guard.h. Its `signals` are those of the interface, without the references."""
    settings = GuardSettings(
        interface=interface,
        policy_signals=len(interface.signals),
        machine=machine,
        channels=[*map(Channel.of, interface.signals)],
        timeout_s=timeout_or_default(None, interface.period_s, False),
        armed=True,
        waived=frozenset(waived),
    )
    first = [Variable(f"signals[{index}]") for index in range(len(interface.signals))]
    gates, answers, prefix = Gates(settings), Answers(settings, first), f"{name}_guard"
    checks = {}
    if gates.gates:
        checks["jump"] = Translation(prefix, gates, ["follow", "shut", "take", "allow", "replace"])
    if answers.answers:
        checks["stuck"] = Translation(prefix, answers, ["overdue"])
    waivers = sorted(settings.waived & {Waiver.JUMP, Waiver.STUCK})
    context = {"checks": checks, "gates": gates, "answers": answers, "waived": waivers}
    return render("guard.h.j2", p=name, P=name.upper(), g=prefix, **context)

"""Running a policy against a rig."""

from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from ...controller import Interface, Policy
from ...controller.policy import NO_MEMORY, dithered, frozen_agent
from ...controller.support import StrPath, parse_toml, within
from ...sim.engine import Plant, Simulator
from ...sim.task import FORMAT_VERSION, RigPlan, machine_of
from ..protocol import Connection
from ..safety import LONGEST_WAIT_S
from .plan import SessionPlan, duration_or_forever
from .references import ReferenceSource
from .rig import Exchange
from .session import RunReport, Session, dry_run


def run(
    policy: Policy,
    connection: Connection,
    *,
    arm: bool = False,
    allow_unfinished: bool = False,
    duration_s: float | None = None,
    references: Mapping[str, ReferenceSource] | None = None,
    take_over: Mapping[str, float] | None = None,
    dither: float | Mapping[str, float] = 0.0,
    lock_step: bool = False,
    timeout_s: float | None = None,
    waive: Iterable[str] = (),
    log: StrPath | None = None,
    on_exchange: Callable[[Exchange], None] | None = None,
) -> RunReport:
    """Control a rig for `duration_s`, or until a fault. No command is sent unless `arm` is true.

    A policy whose training fell short is armed only with `allow_unfinished`.
    `references` has, by name, a number or a function of the seconds in control. Any other comes
    from the rig file, or else holds its signal's value at going live.
    `take_over` has the commands that the rig has now. The policy goes on from those without a bump.
    `dither` is the most that is added to a command at random, so that a log shows more.
    `waive` names checks to go without: stuck, jump, counters or limits.

    Armed, every way out sends the safe value. Functions are called inside the loop, so they must
    not block. Raises InputError, and after Ctrl-C or the like Interrupted, which holds the report.
    Any other error is raised once the rig is safe, with the report as its `result` too.
    """
    if arm:
        policy.require_finished("arm it", allow_unfinished)
    interface = policy.interface
    present = interface.present_commands(take_over) if take_over else None
    agent = dithered(policy, dither, present) if dither else frozen_agent(policy, take_over=present)
    duration_s = duration_or_forever(duration_s, interface.period_s)
    plan = SessionPlan.checked(
        connection,
        policy.origin.task_name or "run",
        interface,
        on_the_wire(policy),
        machine_of(policy),
        arm=arm,
        lock_step=lock_step,
        timeout_s=timeout_s,
        waive=waive,
        log=log,
        references=references,
    )
    session, wait_s = Session(plan), min(duration_s, LONGEST_WAIT_S) if arm else duration_s
    dry_run(interface, [agent])

    def work() -> NoReturn:
        # A rig in lock-step needs answers, and a drive that on_arm enables needs the safe value.
        takes_over = bool(present) and not (lock_step or session.link.wiring.send.on_arm)
        guard = session.guard(arm, longest_wait_s=wait_s, takes_over=takes_over)
        rig = session.attach(guard, duration_s, on_exchange, interface)
        simulator = Simulator(Plant(rig.reset, rig.step, NO_MEMORY), session.episode(interface))
        while True:  # only an unarmed run gets past a limit
            simulator.run(agent, 1)

    sizes = dict(dither) if isinstance(dither, Mapping) else dither
    return session.run(work, {"policy": policy.fingerprint, "dither": sizes, "take_over": present})


def on_the_wire(policy: Policy) -> Interface:
    """With its task's watched signals. The rest of that is not read, so no plant's code runs."""
    with within("the policy's task"):
        task = parse_toml(policy.origin.task_text, "task", FORMAT_VERSION)
        return RigPlan.parse(task.get("rig", {}), "rig").on_the_wire(policy.interface)

"""Running a policy against a rig."""

from collections.abc import Callable, Iterable
from typing import NoReturn

from ...controller import Interface, Policy
from ...controller.policy import NO_MEMORY, dithered, frozen_agent
from ...controller.support import StrPath, parse_toml, within
from ...sim.engine import Plant, Simulator
from ...sim.task import FORMAT_VERSION, RigPlan, machine_of
from ..protocol import Connection
from ..safety import LONGEST_WAIT_S
from .plan import SessionPlan, duration_or_forever
from .rig import Exchange
from .session import RunReport, Session, dry_run


def run(
    policy: Policy,
    connection: Connection,
    *,
    arm: bool = False,
    duration_s: float | None = None,
    dither: float = 0.0,
    lock_step: bool = False,
    timeout_s: float | None = None,
    waive: Iterable[str] = (),
    log: StrPath | None = None,
    on_exchange: Callable[[Exchange], None] | None = None,
) -> RunReport:
    """Control a rig for `duration_s`, or until a fault. No command is sent unless `arm` is true.

    `dither` is the most that is added to each command at random, so that a log shows more.
    `waive` names checks to go without: stuck, jump, counters or limits.

    Armed, every way out sends the safe value. `on_exchange` is called inside the loop, so it must
    not block. Raises InputError, and after Ctrl-C or the like Interrupted, which holds the report.
    Any other error is raised once the rig is safe, with the report as its `result` too.
    """
    agent = dithered(policy, dither) if dither else frozen_agent(policy)
    interface = policy.interface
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
    )
    session, wait_s = Session(plan), min(duration_s, LONGEST_WAIT_S) if arm else duration_s
    dry_run(interface, [agent])

    def work() -> NoReturn:
        guard = session.guard(arm, longest_wait_s=wait_s)
        rig = session.attach(guard, duration_s, on_exchange, interface)
        simulator = Simulator(Plant(rig.reset, rig.step, NO_MEMORY), session.episode(interface))
        while True:  # only an unarmed run gets past a limit
            simulator.run(agent, 1)

    return session.run(work, {"policy": policy.fingerprint, "dither": dither})


def on_the_wire(policy: Policy) -> Interface:
    """With its task's watched signals. The rest of that is not read, so no plant's code runs."""
    with within("the policy's task"):
        task = parse_toml(policy.origin.task_text, "task", FORMAT_VERSION)
        return RigPlan.parse(task.get("rig", {}), "rig").on_the_wire(policy.interface)

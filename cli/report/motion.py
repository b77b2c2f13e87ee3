"""What a policy's pages show of its machine in motion: the animation, and the trials."""

from collections.abc import Sequence
from typing import Any

from ...controller import InputError, Policy
from ...controller.interface import Cost, free_angles
from ...controller.support import load_toml
from ...sim.task import task_of
from .animation import Animation, animate
from .clips import Clip, trial_clips, trial_count
from .mechanism import find_mechanism
from .trials import trial_plot


def motion_sections(policy: Policy, cost: Cost, episodes: Sequence[Clip] = ()) -> dict[str, Any]:
    """For a template. The animation plays the trials, and then the `episodes`."""
    clips, poles = trial_clips(policy), free_angles(policy.interface, cost)
    return {
        "animation": animation_of(policy, cost, [*clips, *episodes]),
        "trials": [trial_plot(policy.interface, clip, poles) for clip in clips],
        "trial_count": trial_count(policy),
    }


def animation_of(policy: Policy, cost: Cost, clips: Sequence[Clip]) -> Animation | None:
    """None unless the machine is a pendulum that swings freely."""
    mechanism = find_mechanism(policy.interface, cost, clips, bool(policy.history.trials.size))
    return mechanism and animate(mechanism, clips)


def cost_of(policy: Policy) -> Cost:
    """That of its own task, with no plant's code run. It has no terms if it is not known."""
    try:
        return task_of(policy).file.cost
    except InputError:
        try:
            return Cost.parse(load_toml(policy.origin.task_text).get("cost", {}))
        except InputError:
            return Cost()

"""A task's baseline, as a policy that stands on its own."""

from ...controller import InputError, Origin, Policy
from ...controller.support import StrPath
from ..task import Task
from .training import check_request


def design(task: Task, *, output: StrPath | None = None) -> Policy:
    """The baseline, with its task and machine. With `output` it is saved. Raises InputError."""
    check_request(output, None, None, None)
    baseline = task.require_baseline()
    if baseline.policy is None:
        raise InputError(
            f"{task.name}: its baseline, {baseline.name}, is a scheduling rule and not a policy; "
            "to imitate it, train with --warm-start baseline"
        )
    origin = Origin(
        task_name=task.name, task_text=task.text, learner="design", machine=task.machine
    )
    policy = baseline.policy.with_record(origin)
    if output is not None:
        policy.save(output)
    return policy

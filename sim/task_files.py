"""Finding, reading and copying task files."""

import os
from pathlib import Path

from ..controller import InputError, Policy
from ..controller.errors import unknown, within
from ..controller.files import StrPath, parse_toml, read_text, write_atomically
from .task import FORMAT_VERSION, Task, TaskFile

_BUILT_IN = Path(__file__).with_name("tasks")


def task_names() -> list[str]:
    """The built-in tasks."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_task(task: StrPath) -> Task:
    """A built-in task by its name, or a task file by its path. Raises InputError."""
    path = _BUILT_IN / f"{task}.toml" if task in task_names() else Path(task)
    if str(task) == path.stem and not os.path.lexists(path):
        raise unknown("task", str(task), task_names())
    text = read_text(path, "task")
    with within(task):
        return parse_task(text, path.stem)


def parse_task(text: str, name: str = "task") -> Task:
    """The task that this TOML text describes. Raises InputError."""
    data = parse_toml(text, "task", FORMAT_VERSION)
    if not data:
        raise InputError("it is empty; `rigloop new` writes a task file to start from")
    return Task(name, text, TaskFile.completed(data))


def task_of(policy: Policy) -> Task:
    """The task that `policy` was trained on, from the text that it carries."""
    if not policy.origin.task_text:
        raise InputError("this policy carries no task, so name one")
    return parse_task(policy.origin.task_text, policy.origin.task_name)


def copy_task(task: StrPath, path: StrPath) -> None:
    """Write an editable copy of a task, with its comments. It never replaces a file."""
    text = load_task(task).text
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose another name, or delete it first")
    write_atomically(path, text.encode())

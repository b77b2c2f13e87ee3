"""The pages of `eval`, `report` and `fit`. Importing this costs nothing until one is written."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ...controller import InputError, Policy
from ...controller.support import StrPath, check_replaceable, write_atomically

if TYPE_CHECKING:
    from ...hil import Recording
    from ...sim import Evaluation, Fit
    from ...sim.analysis import Assessment, LinearMargins

__all__ = [
    "check_report",
    "write_animation",
    "write_fit_report",
    "write_log_report",
    "write_report",
]


def check_report(path: StrPath) -> None:
    """Raise now the InputError that `write_report` would raise after the long work."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is no name for a report: end it in .html")
    check_replaceable(path, "report", _is_a_report)
    if find_spec("plotly") is None:
        raise InputError("a report needs plotly: pip install plotly")


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b": rigloop report</title>" in file.read(2**16)


def write_report(
    policy: Policy,
    evaluation: "Evaluation | None",
    path: StrPath,
    margins: "tuple[Assessment, LinearMargins] | None" = None,
) -> None:
    """Write one offline page, whole or not at all. The same inputs give the same bytes.

    With no evaluation, it shows what the policy's file holds. `margins` saves finding them again.
    """
    check_report(path)
    from .page import page_text, policy_page_text

    text = page_text(policy, evaluation, margins) if evaluation else policy_page_text(policy)
    # A task is named after its file, whose name need not be valid Unicode.
    write_atomically(path, text.encode(errors="replace"))


def write_animation(policy: Policy, path: StrPath) -> None:
    """Write the animation of a policy's trials as an SVG file. Raises InputError."""
    from .clips import trial_clips
    from .motion import animation_of, cost_of
    from .rendering import fill

    animation = animation_of(policy, cost_of(policy), trial_clips(policy))
    if animation is None:
        raise InputError("this policy holds no trials of a pendulum to animate")
    write_atomically(path, fill("animation.svg.j2", animation=animation).encode(errors="replace"))


def write_log_report(recording: "Recording", path: StrPath, policy: Policy | None = None) -> None:
    """As `write_report`, for the log of a run. With a policy, it shows a replay too."""
    check_report(path)
    from .log_page import log_page_text

    write_atomically(path, log_page_text(recording, policy).encode(errors="replace"))


def write_fit_report(result: "Fit", path: StrPath) -> None:
    """As `write_report`, for a fit and its check."""
    check_report(path)
    from .fit_page import fit_page_text

    write_atomically(path, fit_page_text(result).encode(errors="replace"))

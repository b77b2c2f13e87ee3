"""The commands that read the log of a run: report and replay. report also takes a policy."""

import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..console import amount, counted, show
from .options import Json, PolicyFile, refuse_to_overwrite

LogFile = Annotated[Path, Argument(metavar="LOG", help="A file that `run` or `plant` wrote.")]


def report(
    log: Annotated[
        Path, Argument(metavar="LOG|POLICY", help="A log of `run` or `plant`, or a policy.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.html", help="Default: that file's name, in .html."),
    ] = None,
    policy_file: Annotated[
        Path | None,
        Option("--policy", metavar="POLICY", help="Also draw its limits, and what it would send."),
    ] = None,
    as_json: Json = False,
) -> bool:
    """Plot a log's signals, commands and timing, or a policy's trials, in one offline page."""
    from ... import hil
    from ...controller import InputError, Policy
    from ..report import write_log_report

    if _is_a_policy(log):
        if policy_file:
            raise InputError(f"--policy goes with a log, and {log} is a policy")
        return report_policy(log, output or log.with_suffix(".html"), as_json)
    recording = hil.read_log(log)
    output = output or log.with_suffix(".html")
    refuse_to_overwrite(output, log, policy_file)
    write_log_report(recording, output, Policy.load(policy_file) if policy_file else None)
    rows = len(recording.time_s)
    show(
        f"Wrote {output}, of {counted(rows, 'row')}.",
        as_json,
        {"report": str(output), "rows": rows},
    )
    return True


def report_policy(path: Path, output: Path, as_json: bool) -> bool:
    """The page of what a policy's file holds."""
    from ...controller import Policy
    from ..report import write_report

    policy = Policy.load(path)
    refuse_to_overwrite(output, path)
    write_report(policy, None, output)
    rows, shortfall = len(policy.history.trials), policy.origin.shortfall
    text = f"This policy is UNFINISHED: {shortfall}.\n" * (shortfall is not None)
    text += f"Wrote {output}, of what the policy's file holds, with no evaluation."
    show(text, as_json, {"report": str(output), "rows": rows})
    return True


def _is_a_policy(path: Path) -> bool:
    """By its name too, so that one which is cut off is called a damaged policy."""
    return path.suffix == ".policy" or (path.is_file() and zipfile.is_zipfile(path))


def replay(policy_file: PolicyFile, log: LogFile, as_json: Json = False) -> bool:
    """Give a policy a log's signals, and compare its commands with the logged ones."""
    from ... import hil
    from ...controller import Policy

    policy = Policy.load(policy_file)
    result = hil.replay(policy, hil.read_log(log))
    text = f"{counted(result.steps, 'step')}, {counted(result.mismatches, 'mismatch')}."
    if result.mismatches:
        worst = policy.interface.command_named(result.worst_command)
        largest = f"{amount(result.largest_difference, worst.unit)}, in {worst.name}"
        text += f" The first is at {result.first_mismatch_s:g} s, and the largest is {largest}."
    show(text, as_json, {key: value for key, value in vars(result).items() if key != "commands"})
    return result.mismatches == 0


COMMANDS = {"report": report, "replay": replay}

"""What a fit found, in the words and tables of both the terminal and the page."""

import math
from typing import TYPE_CHECKING

from .wording import amount, counted

if TYPE_CHECKING:
    from ...sim import Fit
    from ...sim.identification import Estimate

_MOST_JOLTS = 5  # that are listed
_LOOSE = 1.35  # between the ends of an interval, so about 15 % on each side


def opening(result: "Fit") -> str:
    text = f"Fitted {result.given.name} to {amount(result.fitted_s, 's')} of the log."
    if result.unused_s:
        text += f" Left out: {amount(result.unused_s, 's')}."
    if jolts_s := result.jolts_s:
        decimals = 1 - math.floor(math.log10(result.period_s))
        times = ", ".join(f"{round(time_s, decimals):.12g}" for time_s in jolts_s[:_MOST_JOLTS])
        more = " and later" * (len(jolts_s) > _MOST_JOLTS)
        text += f" It has {counted(len(jolts_s), 'jolt')}, at {times} s{more}."
    if result.period_s != result.given.interface.period_s:
        text += f" By the log's clock, a period lasts {amount(result.period_s, 's', 5)}."
    return text


def parameter_rows(result: "Fit") -> list[list[str]]:
    rows = [["", "Task", "Fitted", "Interval", ""]]
    for name, item in result.parameters.items():
        interval = " to ".join(dict.fromkeys(map(amount, item.interval or ())))
        fitted = amount(item.value) if item.has_moved else ""
        remark = f"added: {result.added[name]}" if name in result.added else _remark(item)
        rows.append([name, amount(item.given), fitted, interval, remark])
    return rows


def advice(result: "Fit") -> list[str]:
    """On what the equations miss; or else on delays and spreads that the log leaves wide open."""
    if result.unexplained:
        return [
            f"The equations follow {' and '.join(result.unexplained)} only roughly: something "
            "disturbed the rig, or they lack a lesser effect. The intervals are wider for that."
        ]
    loose = [
        name
        for name, item in result.parameters.items()
        if name in result.given.parameters().spreads
        and (not item.interval or 0 < _LOOSE * item.interval[0] < item.interval[1])
    ]
    loose += [name for name in result.undetermined if name.endswith(".delay_samples")]
    return [
        f"This log says little of {', '.join(loose)}. One in which the command moves the machine "
        "more, as with `run --dither`, would narrow that."
    ] * bool(loose)


def drawn_plants(result: "Fit") -> str:
    def errors(key: str) -> str:
        unit = result.given.interface.unit
        runs = result.free_runs.items()
        return " and ".join(amount(getattr(run, key), unit(name), 2) for name, run in runs)

    text = (
        f"Running free, the best plant misses the log by {errors('error')} RMS, and the worst one "
        f"drawn from the fitted task by {errors('worst_error')}."
    )
    return text + f" These vary together: {', '.join(result.joint)}." * bool(result.joint)


def errors_caption(result: "Fit") -> str:
    check = result.check
    return (
        f"RMS errors over {amount(check.duration_s, 's')} that the fit did not use, "
        f"predicting up to {amount(check.horizon_s, 's')} ahead:"
    )


def error_rows(result: "Fit") -> list[list[str]]:
    rows = [["", "Task", "Fitted", "No model"]]
    for name, item in result.check.signals.items():
        errors = item.given_error, item.error, item.error_without_model
        rows.append([name, *(amount(x, result.given.interface.unit(name), 2) for x in errors)])
    return rows


def _remark(item: "Estimate") -> str:
    if item.finding == "undetermined":
        if item.interval and item.tied_to:
            return f"undetermined: the interval assumes {', '.join(item.tied_to)}"
        return "undetermined" + f": tied to {', '.join(item.tied_to)}" * bool(item.tied_to)
    if item.finding == "confirmed":
        return "the log agrees"
    return "its sign is REVERSED" if item.value * item.given < 0 else ""

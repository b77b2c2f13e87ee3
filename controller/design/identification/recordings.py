"""What a model is fitted to, and a first estimate of the delays from that alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...jit import FloatTable

LONGEST_DELAY = 63
_OUTPUT_LAGS, _COMMAND_LAGS = 8, 8  # of the ARX model; the commands' come on top of the delay
_SAMPLES_PER_LAG = 8
_WHITE = 1.25  # changes in a stride


@dataclass(frozen=True)
class Recording:
    """One episode. Outputs and commands are scaled to about 1, and 0 is no command."""

    outputs: FloatTable
    commands: FloatTable
    is_continued: bool = False  # commands that were sent before it still act; else they were 0

    def __len__(self) -> int:
        return len(self.outputs)

    def part(self, start: int, end: int) -> "Recording":
        is_continued = self.is_continued or start > 0
        return Recording(self.outputs[start:end], self.commands[start:end], is_continued)


def white_stride(recordings: Sequence[Recording], pace: float) -> int:
    """Over how many samples every output usually changes, up to `pace`.

    Between two of a sensor's steps its rounding is far from white, and would pass for a fast state.
    """
    changes = np.vstack([np.diff(recording.outputs, axis=0) for recording in recordings])
    changing = np.count_nonzero(changes, axis=0).min() / len(changes)
    return round(min(_WHITE / max(changing, 1e-3), pace))


def first_delays(recordings: Sequence[Recording], max_delay: int) -> np.ndarray:
    """Each command's first lag that matters to a long ARX model, by Schwarz's criterion.

    It looks beyond `max_delay` as far as the number of samples allows. A lag hides the start of a
    response, so the true delay may well be shorter.
    """
    outputs, commands = recordings[0].outputs.shape[1], recordings[0].commands.shape[1]
    samples = sum(map(len, recordings))
    lags = samples // (_SAMPLES_PER_LAG * commands)
    lags = min(max(lags, max_delay + 1), LONGEST_DELAY + _COMMAND_LAGS)
    own_lags = min(max(samples // (_SAMPLES_PER_LAG * outputs), 2), _OUTPUT_LAGS)
    rows = np.vstack([_arx_rows(recording, own_lags, lags) for recording in recordings])
    if len(rows) < 2 * rows.shape[1]:
        return np.zeros(commands)
    sent = np.arange(lags * commands).reshape(lags, commands)
    delays = np.zeros(commands)
    for index, own in enumerate(sent.T):
        # With this command's lags last, the oldest first, one QR holds all the nested models.
        others = np.setdiff1d(range(rows.shape[1] - outputs), own)
        ordered = rows[:, [*others, *own[::-1], *range(-outputs, 0)]]
        tail = np.asarray(np.linalg.qr(ordered, "r"))[len(others) :, -outputs:]
        scores = []
        for delay in range(lags + 1):
            left = tail[lags - delay :]
            misfit = np.linalg.slogdet(left.T @ left + 1e-14 * np.eye(outputs))[1]
            scores.append(len(rows) * misfit - delay * outputs * np.log(len(rows)))
        delays[index] = np.argmin(scores) % lags  # 0 if none matters
    return delays


def _arx_rows(recording: Recording, own_lags: int, lags: int) -> np.ndarray:
    """Past commands, past outputs, then the outputs; less their means, which are the loads."""
    sent = np.pad(recording.commands, ((lags, 0), (0, 0)))
    first = max(own_lags, lags * recording.is_continued * (len(recording) > 2 * lags))
    steps = np.arange(first, len(recording))
    past = [sent[steps + lags - age] for age in range(1, lags + 1)]
    past += [recording.outputs[steps - age] for age in range(1, own_lags + 1)]
    rows = np.hstack([*past, recording.outputs[steps]])
    return rows - rows.mean(axis=0) if len(rows) > 1 else rows[:0]

import numpy as np
import pytest

from rigloop.sim import load_task
from rigloop.sim.engine import Interrupts
from rigloop.sim.identification import ekf
from rigloop.sim.identification.predictor import Predictor
from rigloop.sim.identification.samples import resampled
from tests.logs import logged, replayed

SEGMENTS = [range(0, 40), range(45, 65)]


@pytest.fixture
def cruising():
    """The car has a clock and a gear, which each trial step must put back."""
    task = load_task("cruise")
    pedal = np.random.default_rng(0).uniform(0.2, 0.6, 1000)
    measured = logged(task, replayed(pedal), duration_s=100 * task.interface.period_s)
    predictor = Predictor(task, resampled(measured, task), Interrupts())
    values = predictor.given | {item.name: item.guess for item in predictor.noise_unknowns()}
    values["step_time_s"] = 20 * task.interface.period_s
    trials = [values | {"mass_kg": mass_kg} for mass_kg in np.linspace(1000, 2000, 11)]
    return lambda chosen: predictor.run_each(trials[chosen], SEGMENTS, predictor.samples.signals)


def test_lanes_give_the_bits_of_one_trial_at_a_time_and_of_the_general_loop(cruising, monkeypatch):
    together = np.array(cruising(slice(None)))
    assert np.isfinite(together[:, :, [1, 39, 46, 64]]).all()
    assert np.isnan(together[:, :, [0, 40, 45, 65]]).all()
    np.testing.assert_array_equal(together[:, 9:10], cruising(slice(9, 10)))
    monkeypatch.setattr(ekf, "batch_for", lambda *_: None)
    np.testing.assert_array_equal(together, cruising(slice(None)))


def test_a_lane_that_raises_costs_the_others_nothing(cruising, monkeypatch):
    expected, batch_for = np.array(cruising(slice(None))), ekf.batch_for

    class Raising:
        """For any call with the first segment of the first trial."""

        def __init__(self, *arguments):
            self._batch = batch_for(*arguments)
            self.lanes = self._batch.lanes

        def calls(self, count, plants, ekfs, firsts, *rest):
            if 0 in firsts:
                return [lambda: 1 / 0]
            return self._batch.calls(count, plants, ekfs, firsts, *rest)

    monkeypatch.setattr(ekf, "batch_for", Raising)
    expected[:, 0, :40] = np.nan
    np.testing.assert_array_equal(expected, cruising(slice(None)))

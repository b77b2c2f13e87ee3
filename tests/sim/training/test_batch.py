import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.controller.learners.batch.kernels import COUNTS, squashed, stretched
from rigloop.controller.learners.batch.layout import edges_at, marks_of, shapes_for
from rigloop.sim import evaluate, load_task, parse_task, train
from tests.helpers import edited

# It overflows soon after the best level, and one cell of a table sees both sides of that cliff.
TANK = """
period_s = 1
duration_s = 300
learner = "batch"
signals = [{ name = "level", range = [0, 2.1], limits = [0.01, 2] }]
command = { name = "inflow", range = [0, 0.05], safe = 0 }
cost.terms = [{ of = "level", target = 1 }]
baseline.kind = "lqr"
goals = [{ episodes = 50, max_cost = 0.02 }]
plant = { model = "linear", A = -0.03, B = 2, start_level = { between = [0.2, 1.5] } }
learners.batch.steps = 30_000
"""


@pytest.mark.parametrize("seed", range(3))
def test_it_comes_near_the_lqr_beside_a_cliff(seed):
    training = train(parse_task(TANK), seed=seed)
    evaluation = evaluate(training.policy, episodes=100)
    assert training.steps < 60_000  # the first check passed
    assert evaluation.mean_cost < 1.5 * evaluation.baseline_cost


@pytest.mark.parametrize("episodes", [3, 60])  # before the first tables, and after
def test_a_resumed_run_ends_as_an_unbroken_one(episodes):
    task = parse_task(TANK)
    checkpoint = train(task, output="tank.policy", max_episodes=episodes).checkpoint
    assert train(task, resume=checkpoint).policy.fingerprint == train(task).policy.fingerprint


def test_it_goes_on_with_a_full_batch_until_its_budget_is_spent():
    training = train(parse_task(edited(TANK, "max_cost = 0.02", "max_mean_cost = 0")))
    assert "budget of steps is spent" in training.shortfall


def test_a_warm_start_fills_the_batch():
    task = parse_task(TANK)
    learner, trace = task.new_learner("batch", 0), task.simulator(0).trace(task.baseline.agent)
    learner.warm_start([trace])
    kept = learner.snapshot()
    assert kept["costs"][1:300] == pytest.approx(trace.costs[:-1])
    assert kept["samples"][1:300, 0] == pytest.approx(trace.commands[:-1] / 0.0125, abs=0.5)
    assert train(task, warm_start="baseline").learned


def test_cells_are_narrow_where_experience_is_dense_and_a_rare_switch_has_its_own():
    rng = np.random.default_rng(0)
    counts = np.column_stack([16000 + 300 * rng.standard_t(2, 9999), 9 * (rng.random(9999) < 0.02)])
    bell, switch = edges_at(shapes_for(2, 1, 2200), marks_of(counts.round()))[0].values()
    widths = np.diff(bell)
    assert 5 * widths[len(widths) // 2] < widths[0]
    assert 0 < switch[0] <= 9


def test_it_learns_in_the_rows_that_its_frozen_policy_reads():
    """Of five inputs, so that the tables take different ones."""
    task = load_task("cartpole")
    learner, simulator = task.new_learner("batch", 0), task.simulator(0)
    while not learner._laid_out_at:
        wanted = learner.next_round()
        learner.improve([simulator.run(wanted.agents[0], wanted.episodes, learner._steps)])
    kept, tables, first_row = slice(learner._kept), learner.freeze().tables, 0
    counts = dict(zip(task.interface.names, learner._samples[kept, COUNTS:].T, strict=True))
    for table, rows in zip(tables, learner._rows[kept].T, strict=True):
        cells = [np.digitize(counts[axis.input], axis.points) for axis in table.axes]
        assert (rows == first_row + np.ravel_multi_index(cells, table.values.shape[:-1])).all()
        first_row += table.row_count


def test_every_pair_of_many_inputs_shares_a_table():
    shapes = shapes_for(10, 32, 2200)
    pairs = {(a, b) for shape in shapes for a in shape.inputs for b in shape.inputs}
    assert len(pairs) == 100
    assert max(shape.rows for shape in shapes) <= 2200


@pytest.mark.parametrize("value", [-1e9, -3.0, 0.0, 1e-9, 40.0])
def test_stretching_undoes_squashing(value):
    assert stretched(squashed(value, 2.0), 2.0) == pytest.approx(value)


@pytest.mark.parametrize(
    "damage", [{"table_rows": 2201}, {"table_rows": 15}, {"trials": [-1, 30]}, {"origin": np.nan}]
)
def test_a_damaged_snapshot_is_refused(damage):
    learner = parse_task(TANK).new_learner("batch", 0)
    with pytest.raises(InputError, match="its batch is damaged"):
        learner.restore(learner.snapshot() | {key: np.array(damage[key]) for key in damage})


def test_a_batch_beyond_the_memory_limit_is_refused():
    with pytest.raises(InputError, match="memory limit"):
        train(parse_task(edited(TANK, "30_000", "30_000_000")))

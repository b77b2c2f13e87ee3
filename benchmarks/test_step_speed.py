"""A learning step with its plant, beside a step of Gymnasium's CartPole, in the same run."""

import timeit

import gymnasium

from rigloop.sim import load_task

GYMNASIUM_STEPS = 20_000


def gymnasium_step_s():
    """Of the bare environment, without the wrappers that `gymnasium.make` adds."""
    environment = gymnasium.make("CartPole-v1").unwrapped

    def steps():
        observation, _ = environment.reset(seed=0)
        for _ in range(GYMNASIUM_STEPS):
            observation, _, fell, *_ = environment.step(int(observation[2] + observation[3] > 0))
            if fell:
                observation, _ = environment.reset()

    def choices():
        for _ in range(GYMNASIUM_STEPS):
            int(sample[2] + sample[3] > 0)

    sample, _ = environment.reset(seed=0)
    with_choices, choices_alone = (min(timeit.repeat(f, number=1)) for f in (steps, choices))
    return (with_choices - choices_alone) / GYMNASIUM_STEPS


def test_a_pod_step_takes_a_thirtieth_of_a_gymnasium_step(benchmark):
    task = load_task("pendulum")

    def learn():
        return task.world(0).run(task.new_learner("pod", 0).next_round().agents[0], 400).steps.sum()

    steps = learn()
    benchmark(learn)
    ours_s, theirs_s = benchmark.stats["min"] / steps, gymnasium_step_s()
    print(
        f"\nPOD {ours_s * 1e9:.0f} ns, Gymnasium {theirs_s * 1e9:.0f} ns: {theirs_s / ours_s:.0f}x"
    )
    assert ours_s <= theirs_s / 30

from collections import defaultdict

import numpy as np
import pytest

from rigloop.controller import Command, Interface, Signal
from rigloop.controller.interface.cost import Cost
from rigloop.controller.learners._base import Brief
from rigloop.controller.learners.pod import Pod, PodSettings
from rigloop.controller.policy.agent import Status
from rigloop.controller.policy.outcomes import Outcomes


def new_pod(cells, seed=0, **settings):
    interface = Interface(
        period_s=1,
        signals=[Signal(name="x", range=(0, cells))],
        command=Command(name="u", levels=(0, 1, 2), safe=0),
    )
    brief = Brief(interface, Cost(terms=[{"of": "x"}]), 100, None, seed=seed)
    return Pod(brief, PodSettings(grid={"x": {"cells": cells}}, **settings))


def observe(pod, state, cost=0.0, status=Status.RUNNING):
    pod.agent.observe(pod.agent.memory, np.array([state + 0.5]), cost, int(status))


def act(pod):
    pod.agent.act(pod.agent.memory, commands := np.empty(1))
    return int(commands[0])


class Paper:
    """Equations 15, 16 and 18 on a record of every transition."""

    def __init__(self):
        self.rewards = defaultdict(lambda: defaultdict(list))

    def expected(self, state, action):
        seen = self.rewards[state, action]
        tries = sum(map(len, seen.values()))
        return {after: len(got) / tries * np.mean(got) for after, got in seen.items()}

    def value(self, state):
        if state == "failed":
            return -1
        options = [self.expected(state, action) for action in range(3)]
        return max((sum(terms.values()) / len(terms) for terms in options if terms), default=0)

    def outlook(self, state, action):
        terms = self.expected(state, action).items()
        return min((term + self.value(after) for after, term in terms), default=np.inf)


def test_every_action_is_one_that_the_papers_equations_allow():
    pod, paper, rng, state = new_pod(6), Paper(), np.random.default_rng(1), 0
    observe(pod, state, status=Status.FIRST)
    for _ in range(600):
        action = act(pod)
        outlooks = [paper.outlook(state, other) for other in range(3)]
        assert outlooks[action] == pytest.approx(max(outlooks))
        after, cost = (state + action + rng.integers(3)) % 6, rng.random()
        if rng.random() < 0.02:
            paper.rewards[state, action]["failed"].append(-cost - 1)
            observe(pod, after, cost, Status.FAILED)
            observe(pod, after, status=Status.FIRST)
        else:
            paper.rewards[state, action][after].append(-cost)
            observe(pod, after, cost)
        state = after
    assert pod.snapshot()["values"][:6] == pytest.approx([paper.value(s) for s in range(6)])


def test_untried_actions_go_first_and_in_random_order():
    orders = set()
    for seed in range(40):
        pod, order = new_pod(1, seed), []
        observe(pod, 0, status=Status.FIRST)
        for _ in range(3):
            order.append(act(pod))
            observe(pod, 0, cost=0.5)
        orders.add(tuple(order))
    assert len(orders) == 6
    assert all(sorted(order) == [0, 1, 2] for order in orders)


def test_running_out_of_time_is_no_failure():
    pod = new_pod(2)
    observe(pod, 0, status=Status.FIRST)
    act(pod)
    observe(pod, 1, 0.25, Status.OUT_OF_TIME)
    assert pod.snapshot()["values"][0] == -0.25


def test_memory_grows_with_the_states_and_not_their_square():
    small, large = (new_pod(cells).agent.memory.nbytes for cells in (1000, 10_000))
    assert large <= 10 * small


def test_a_full_row_forgets_its_rarest_successor_but_never_failure():
    pod = new_pod(8, successors=3, exploration=1.0)
    for after, status in [(0, Status.FAILED), (1, 1), (1, 1), (2, 1), (3, 1), (4, 1)]:
        observe(pod, 0, status=Status.FIRST)
        while act(pod) != 0:
            pass
        observe(pod, after, 0.1, status)
    assert sorted(pod.snapshot()["successors"][0]) == [1, 4, 8]


def test_unvisited_cells_copy_the_nearest_known_one():
    pod = new_pod(8)
    for state, best in [(1, 2), (6, 1)] * 3:
        observe(pod, state, status=Status.FIRST)
        observe(pod, 4, 0.0 if act(pod) == best else 0.5, Status.OUT_OF_TIME)
    policy = pod.freeze()
    assert [policy.step([state + 0.5]) for state in range(8)] == [2, 2, 2, 2, 1, 1, 1, 1]


def test_when_it_stalls_it_explores_and_when_it_stalls_again_it_forgets():
    pod = new_pod(1, patience=2)
    observe(pod, 0, status=Status.FIRST)
    for _ in range(3):
        observe(pod, 0, cost=act(pod))
    fall = Outcomes(np.array([1]), np.array([True]), *np.ones((4, 1)), {})
    variety = []
    for _ in range(5):
        pod.improve([fall])
        variety.append(len({act(pod) for _ in range(50)}))
    assert variety == [1, 3, 3, 1, 1]
    pod.improve([fall])
    assert not pod.snapshot()["tries"].any()


def test_a_cell_with_too_little_evidence_copies_its_neighbour():
    pod = new_pod(2, evidence=2, exploration=1.0)
    for state, best, tries in [(0, 2, 2), (1, 0, 1)]:
        for action in [0, 1, 2] * tries:
            observe(pod, state, status=Status.FIRST)
            while act(pod) != action:
                pass
            observe(pod, 0, 0.0 if action == best else 0.5, Status.OUT_OF_TIME)
    assert pod.freeze().step([1.5]) == 2

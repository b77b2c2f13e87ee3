"""What both sides share: Gymnasium's own score, and how a short call is timed."""

import time
import timeit

import gymnasium

SEEDS = range(6000, 6005)
TARGET, EPISODES, FULL_MARKS = 475, 100, 500


def cartpole_score(action_for, reset=lambda: None):
    """The mean of 100 fresh episodes; or, once that cannot reach the target, the most it can be."""
    environment, lost = gymnasium.make("CartPole-v1"), 0
    for episode in range(EPISODES):
        reset()
        (observation, _), is_over = environment.reset(seed=10**6 + episode), False
        lost += FULL_MARKS
        while not is_over:
            observation, reward, *ends, _ = environment.step(action_for(observation))
            lost, is_over = lost - reward, any(ends)
        if FULL_MARKS - lost / EPISODES < TARGET:
            break
    return FULL_MARKS - lost / EPISODES


def call_time_s(function, number=2000):
    return min(timeit.repeat(function, number=number, repeat=15, timer=time.process_time)) / number


class FallCounter(gymnasium.Wrapper):
    falls = 0

    def step(self, action):
        result = super().step(action)
        FallCounter.falls += result[2]
        return result

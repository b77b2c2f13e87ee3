"""A cart-pole in lock-step that never resets itself. Its cart bounces off end stops."""

import math

import numpy as np

from rigloop.sim.engine.episode import prepare
from rigloop.sim.plants.cart_pole import CartPole

END_STOP_M, RESTITUTION = 0.55, 0.05
COUNT_RAD = math.tau / 2048


class Rail:
    """`history` has a row of position, angle and the force that answered them, for each sample."""

    def __init__(self, task, seed=0):
        simulator = task.simulator(seed)
        self._plant, self._episode = simulator.plant, simulator.episode
        prepare(self._episode, 0, self._plant.memory)
        self._plant.reset(self._plant.memory, self._episode.random, self._episode.outputs)
        self.state = CartPole.at(self._plant.memory)
        self.gain, self.frozen_angle, self.crashes = 1.0, None, 0
        self.history = []
        self._delayed = 0.0

    @property
    def sample(self):
        angle = self.state.angle_rad if self.frozen_angle is None else self.frozen_angle
        angle = math.remainder(round(angle / COUNT_RAD) * COUNT_RAD, math.tau)
        return round(self.state.position_m, 4), angle

    def step(self, force):
        state, episode = self.state, self._episode
        self.history.append((*self.sample, force))
        acting, self._delayed = np.array([self.gain * self._delayed]), force
        self._plant.step(self._plant.memory, episode.random, acting, episode.outputs)
        if abs(state.position_m) > END_STOP_M:
            self.crashes += 1
            state.position_m = math.copysign(END_STOP_M, state.position_m)
            state.velocity_m_s *= -RESTITUTION

    def serve(self, wire, host, event=lambda rail: None):
        """Until the future `host` is done; returns its result. `event` precedes each sample."""
        answer = None
        while answer is None and not host.done():  # opening a port empties it
            wire.write(self._line)
            answer = wire.line(0.5)
        wire.rest()
        while answer is not None:
            self.step(float(answer))
            event(self)
            wire.write(self._line)
            while (answer := wire.line(0.1)) is None and not host.done():
                pass
        return host.result()

    @property
    def _line(self):
        return b"%.4f,%.6f\n" % self.sample

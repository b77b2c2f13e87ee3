"""A cart to be parked at 1 m. From this folder: rigloop train gym:parking:Parking-v0"""

import gymnasium
import numpy as np


class Parking(gymnasium.Env):
    dt = 0.1
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.speed = self.np_random.uniform(-1, 1), 0.0
        return np.array([self.position, self.speed]), {}

    def step(self, action):
        self.speed += self.dt * action
        self.position += self.dt * self.speed
        has_crashed = self.position > 1.3
        reward = -abs(self.position - 1) - 200 * has_crashed
        return np.array([self.position, self.speed]), reward, has_crashed, False, {}


gymnasium.register("Parking-v0", Parking, max_episode_steps=60, reward_threshold=-16)

"""A small filter, as a user would write it."""

from rigloop.sim import parse_task
from tests.helpers import edited

TRACKER = """
[plant]
model = "kalman"
A = [[1, 1], [0, 1]]
W = [[0.25, 0.5], [0.5, 1]]
P0 = [[4, 0], [0, 1]]
L = [[1, 0], [0, 0]]

[[plant.sensors]]
name = "gps"
C = [[1, 0]]
R = [[9]]
cost = 300
"""
WHEEL = '\n[[plant.sensors]]\nname = "wheel"\nC = [0, 1]\nR = 0.5\ncost = 20\n'


def tracker(*replacements, more="", first=""):
    return parse_task(edited(first + TRACKER + more, *replacements))

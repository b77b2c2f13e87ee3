"""Running a fitted model under a linear law, as a policy would close the loop."""

from ...jit import Floats, FloatTable, Ints, Struct, kernel


class Loop(Struct):
    transition: FloatTable
    drive: Floats
    frictions: FloatTable  # column i is added to the state while state i is positive
    sources: Ints  # for a rate, the state that it is differenced from; else -1
    clamps: Floats  # of sums
    limits: Floats
    weights: Floats
    effort: float
    failure_cost: float
    lowest: float
    highest: float
    slew: float
    period_s: float
    relieved: int  # the rate whose friction the law offsets
    relief: float
    creep: float
    starts: FloatTable  # a row for each release
    drifts: FloatTable
    step_weights: Floats
    noise: FloatTable  # a row for each step: of each sensor, then of the drive
    state: Floats
    next_state: Floats
    readings: Floats
    last_readings: Floats
    sent: Floats  # the newest first


@kernel
def _command(loop: Loop, gains: Floats, step: int) -> float:
    """The gains are those of the states, then of the commands on their way, from the oldest."""
    size, command = len(loop.state), 0.0
    for index in range(size):
        source = loop.sources[index]
        if source < 0:
            loop.last_readings[index] = loop.readings[index]
            loop.readings[index] = loop.state[index] + loop.noise[step, index]
        elif step:
            change = loop.readings[source] - loop.last_readings[source]
            loop.readings[index] = change / loop.period_s
        else:
            loop.readings[index] = 0.0
        command += gains[index] * loop.readings[index]
    for age in range(len(gains) - size):
        command += gains[len(gains) - 1 - age] * loop.sent[age]
    command += loop.relief * min(max(loop.readings[loop.relieved] / loop.creep, -1.0), 1.0)
    command = min(max(command, loop.sent[0] - loop.slew), loop.sent[0] + loop.slew)
    return min(max(command, loop.lowest), loop.highest)


@kernel
def _advance(loop: Loop, release: int, push: float) -> bool:
    """False once a state is beyond its limit."""
    size, is_within = len(loop.state), True
    for row in range(size):
        value = loop.drifts[release, row] + loop.drive[row] * push
        for column in range(size):
            value += loop.transition[row, column] * loop.state[column]
        loop.next_state[row] = value
    for rate in range(size):
        grip = -loop.frictions[rate, rate]
        if grip > 0:  # friction can stop a movement, but not turn it round
            fraction = min(max(loop.next_state[rate] / grip, -1.0), 1.0)
            for row in range(size):
                loop.next_state[row] += loop.frictions[row, rate] * fraction
    for row in range(size):
        loop.state[row] = min(max(loop.next_state[row], -loop.clamps[row]), loop.clamps[row])
        is_within &= abs(loop.state[row]) <= loop.limits[row]
    return is_within


@kernel
def mean_cost(loop: Loop, gains: Floats, strength: float, delay: int) -> float:
    """Over the releases, with a drive of this strength and delay."""
    size, total = len(loop.state), 0.0
    for release in range(len(loop.starts)):
        for index in range(size):
            loop.state[index] = loop.starts[release, index]
        for age in range(len(loop.sent)):
            loop.sent[age] = 0.0
        cost = 0.0
        for step in range(len(loop.noise)):
            command = _command(loop, gains, step)
            for age in range(len(loop.sent) - 1, 0, -1):
                loop.sent[age] = loop.sent[age - 1]
            loop.sent[0] = command
            priced = loop.effort * command * command
            for index in range(size):
                priced += loop.weights[index] * loop.readings[index] ** 2
            cost += loop.step_weights[step] * priced
            if not _advance(loop, release, strength * loop.sent[delay] + loop.noise[step, size]):
                cost = loop.failure_cost
                break
        total += cost
    return total / len(loop.starts)

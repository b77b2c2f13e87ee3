"""Each block against its equations. Commands here are whole numbers, so they show counts."""

import copy
import io

import numpy as np
import pytest
from scipy.signal import lfilter

from rigloop.controller import Command, Input, InputError, Interface, Knots, Policy, Signal, Table
from rigloop.controller.policy.blocks import (
    Delay,
    Difference,
    Integrator,
    Linear,
    Lookup,
    Product,
    Rate,
    Row,
    Sum,
    Switch,
)

COUNTS = Interface(
    period_s=1,
    signals=[Signal(name=name, range=(0, 32768)) for name in "ab"],
    command=Command(name="u", range=(-32767, 32767), safe=0),
)
SAMPLES = np.random.default_rng(0).integers(0, 32768, (400, 2))
A, B = SAMPLES.T
GAP = Difference(name="gap", of="a", minus="b")
ONE = 2**16


def answers(*blocks, samples=SAMPLES, interface=COUNTS):
    stored = io.BytesIO(Policy(interface, blocks=blocks).to_bytes())
    policy = Policy.load(stored)
    return np.array([policy.step(sample) for sample in samples])


@pytest.mark.parametrize("samples", [0, 1, 7, 256])
@pytest.mark.parametrize("start", [None, -5])
def test_a_delay_line(samples, start):
    expected = np.concatenate([np.full(samples, A[0] if start is None else start), A])[: len(A)]
    assert np.array_equal(answers(Delay(name="u", of="a", samples=samples, start=start)), expected)


def test_a_delay_of_a_delay_and_of_the_command():
    first = Delay(name="late", of="a", samples=2, start=0)
    assert np.array_equal(answers(first, Delay(name="u", of="late", start=0))[3:], A[:-3])
    counter = Linear(inputs=("before",), outputs={"u": Row(gains=(ONE,), offset=1)})
    assert answers(Delay(name="before", of="u"), counter)[:6].tolist() == [1, 1, 2, 2, 3, 3]


def test_a_difference_and_a_rate():
    assert np.array_equal(answers(GAP, Delay(name="u", of="gap", samples=0)), A - B)
    rates = np.diff(A - B, prepend=A[0] - B[0]).clip(-32767, 32767)
    assert np.array_equal(answers(GAP, Rate(name="u", of="gap")), rates)


def test_a_sum_saturates_and_with_a_gain_on_itself_it_is_a_filter():
    total = Sum(name="u", gains={"a": 3 * ONE // 2, "b": -ONE // 3}, offset=-9000, limit=20000)
    assert np.abs(answers(total) - (1.5 * A - B / 3 - 9000).clip(-20000, 20000)).max() < 2
    low_pass = Sum(name="slow", gains={"slow": 3 * ONE // 4, "a": ONE // 4})
    filtered = answers(low_pass, Delay(name="u", of="slow", samples=0))
    assert np.abs(filtered - lfilter([0.25], [1, -0.75], A)).max() < 8


@pytest.mark.parametrize("shift", [0, 10, 15, 30])
def test_a_product(shift):
    exact = np.floor((A - B) * B / 2**shift + 0.5).clip(-32767, 32767)
    assert np.array_equal(answers(GAP, Product(name="u", of="gap", times="b", shift=shift)), exact)


def test_a_switch_has_hysteresis():
    switch = Switch(name="u", on="a", rise=20, fall=10, low="b", high="a")
    path = [15, 20, 21, 15, 10, 9, 15, 21]
    given = answers(switch, samples=[(a, 0) for a in path])
    assert given.tolist() == [0, 0, 21, 15, 10, 0, 0, 21]


@pytest.mark.parametrize(("gain", "shift"), [(1, 4), (-32767, 30), (20000, 20)])
def test_an_integrator_loses_nothing(gain, shift):
    integrator = Integrator(name="u", of="gap", gain=gain, shift=shift, limit=10**6, command="u")
    exact = np.floor(np.cumsum(A - B) * gain / 2**shift + 0.5)
    assert np.abs(exact).max() < 32767
    assert np.array_equal(answers(GAP, integrator), exact)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_integrator_stops_one_step_into_saturation_and_at_its_limit(sign):
    samples = [(10_000, 0)] * 50 + [(0, 10_000)] * 2
    wide = Integrator(name="u", of="gap", gain=sign, limit=10**6, command="u")
    assert (sign * answers(GAP, wide, samples=samples))[-3:].tolist() == [32767, 30_000, 20_000]
    narrow = wide.model_copy(update={"limit": 15_000})
    assert (sign * answers(GAP, narrow, samples=samples))[-3:].tolist() == [15_000, 5000, -5000]


def test_a_linear_block_is_its_difference_equation():
    """x += -0.3 x + 2000.25 a, from 100 b, and u = x / 8192 - 1.5 b."""
    block = Linear(
        inputs=("a", "b"),
        changes=[Row(gains=(round(-0.3 * ONE * ONE), round(2000.25 * ONE), 0))],
        starts=[Row(gains=(0, 100 * ONE))],
        outputs={"u": Row(gains=(128 * ONE, 0, -24 * ONE), offset=8, shift=4)},
    )
    state, exact = 100.0 * B[0], []
    for a, b in SAMPLES:
        exact.append(state / 8192 - 1.5 * b)
        state += -0.3 * state + 2000.25 * a
    assert answers(block) == pytest.approx(np.clip(exact, -32767, 32767), abs=0.6)


def test_tables_read_blocks_and_give_each_command():
    interface = COUNTS.replaced(
        commands=[*COUNTS.commands, Command(name="v", levels=(0, 1), safe=0)]
    )
    wide = Linear(inputs=("gap",), outputs={"wide": Row(gains=(4 * ONE,))})
    line = Table.zeros([Knots(input="wide", points=(-20_000, 20_000))])
    lookups = [Lookup(name=name, tables=[line.holding([-20_000, 20_000])]) for name in "uv"]
    given = answers(GAP, wide, *lookups, interface=interface)
    assert given[:, 0] == pytest.approx((4 * (A - B)).clip(-20_000, 20_000), abs=2)
    assert np.array_equal(given[:, 1], given[:, 0] >= 10_000)


def test_every_command_goes_safe_and_a_copy_has_its_own_state():
    interface = COUNTS.replaced(
        commands=[*COUNTS.commands, Command(name="v", range=(0, 9), safe=4)]
    )
    policy = Policy(interface, blocks=[Rate(name="u", of="a"), Rate(name="v", of="b")])
    assert [policy.step(sample).tolist() for sample in ([5, 0], [7, 1000])] == [[0, 0], [2, 1]]
    assert copy.copy(policy).step([9, 0]).tolist() == [0, 0]
    assert policy.step([np.nan, 0]).tolist() == policy.step([9, 0]).tolist() == [0, 4]


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        ([GAP], "no block gives the command u"),
        ([Rate(name="u", of="gap"), GAP], "input or earlier block 'gap'"),
        ([GAP, GAP], "'gap' is written twice"),
        ([Rate(name="a", of="b")], "'a' is written twice"),
        ([Linear(inputs=[*"aab"], outputs={"u": Row(gains=[30_000 * ONE] * 3)})], "could overflow"),
        ([Integrator(name="u", of="a", gain=1, limit=2**31 - 1, command="u")], "could overflow"),
        ([Integrator(name="u", of="a", gain=1, limit=1, command="w")], "command 'w'"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(blocks, reason):
    with pytest.raises(InputError, match=reason):
        Policy(COUNTS, blocks=blocks)


HEATER = Interface(
    period_s=1,
    signals=[Signal(name="heat", range=(0, 100)), Signal(name="wanted", range=(0, 100))],
    inputs=[
        Input(name="error", kind="difference", of=("wanted", "heat"), range=(-50, 50)),
        Input(name="area", kind="sum", of="error", range=(-1000, 1000)),
    ],
    command=Command(name="power", range=(0, 100), safe=0),
)


def test_tables_with_a_sum_take_over_and_still_reach_full_power():
    tables = [
        Table.zeros([Knots.at(HEATER, name, HEATER.span(name))]).holding(ends)
        for name, ends in (("error", [-500, 500]), ("area", [0, 10_000]))
    ]
    policy = Policy(HEATER, tables)
    assert policy.step([50, 50]) == 50
    policy.reset(20)
    assert {policy.step([50, 50]) for _ in range(1000)} == {20}
    assert [policy.step([45, 50]) for _ in range(1000)][-1] == 100


@pytest.mark.parametrize("present", [np.nan, [1, 2], np.inf])
def test_a_present_command_that_cannot_be_is_refused(present):
    with pytest.raises(InputError, match="a finite value for each of u"):
        Policy(COUNTS, blocks=[Rate(name="u", of="a")]).reset(present)

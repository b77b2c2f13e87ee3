import numpy as np
import pytest

from rigloop.controller import Command, Input, InputError, Interface, Policy, Reference, Signal, pid
from rigloop.controller.policy import Trace, counts_of
from rigloop.controller.policy.blocks import Rate

COUNT = 360 / 32768


def table(reach=(-180, 180), **keys):
    return Interface(
        period_s=0.5,
        signals=[Signal(name="bearing", wrap=360, **keys)],
        references=[Reference(name="target", of="bearing", range=reach)],
        inputs=[
            Input(name="error", kind="difference", of=("target", "bearing"), range=(-180, 180)),
            Input(name="speed", kind="rate", of="bearing", range=(-100, 100)),
            Input(name="closing", kind="rate", of="error", range=(-100, 100)),
        ],
        command=Command(name="u", range=(-1, 1), safe=0),
    )


def seen(interface, name, samples):
    samples = np.array(samples, float)
    counts = counts_of(interface, Trace(samples, 0 * samples[:, 0], 0 * samples[:, 0], False))
    return [*map(interface.scales[name].value, counts[:, interface.index(name)])]


@pytest.mark.parametrize("keys", [{}, {"range": (0, 360)}, {"range": (-30, 30)}])
@pytest.mark.parametrize("turns", [0, 1, -7])
def test_differences_and_rates_go_the_short_way(keys, turns):
    samples = np.array([(174, -174), (179, 0), (-178, 0), (-1, 10), (2, 10)]) + 360 * turns
    interface = table(**keys)
    assert seen(interface, "error", samples) == pytest.approx([12, -179, 178, 11, 8], abs=COUNT)
    assert seen(interface, "speed", samples) == pytest.approx([0, 10, 6, 354, 6], abs=2 * COUNT)
    assert seen(interface, "closing", samples)[2] == pytest.approx(-6, abs=4 * COUNT)


@pytest.mark.parametrize("middle", [0, 180, 75])
def test_the_way_to_a_set_point_never_passes_a_limit(middle):
    def arc(reach):
        return tuple((middle + end + 180) % 360 - 180 for end in (-reach, reach))

    interface = table(arc(165), limits=arc(170))
    samples = np.array([(160, -160), (-100, 100), (10, -20), (-160, -150)]) + middle
    assert seen(interface, "error", samples) == pytest.approx([-320, 200, -30, 10], abs=2 * COUNT)
    for set_point in ("target", middle - 160):
        policy = pid(interface, kp=1e-3, ki=1e-4, set_point=set_point)
        assert policy.step(samples[0]) == pytest.approx(-0.336, abs=2e-3)


def test_a_reference_is_saturated_at_the_nearer_end():
    samples = [(0, value) for value in (175, -175, 100, -100, 1, -1)]
    expected = [175, -175, 170, -170, 170, -170]
    assert seen(table((170, -170)), "target", samples) == pytest.approx(expected, abs=COUNT)
    straight = table().replaced(
        signals=[Signal(name="bearing", range=(-180, 180))],
        references=[Reference(name="target", of="bearing", range=(-20, 50))],
    )
    samples = [(0, value) for value in (-1e9, 10, 51)]
    assert seen(straight, "target", samples) == pytest.approx([-20, 10, 50], abs=COUNT)


@pytest.mark.parametrize(
    ("bearing", "is_allowed"),
    [(150, True), (180, True), (-150, True), (210, True), (-560, True)]
    + [(value, False) for value in (149.9, -149.9, 0, 360, np.nan, np.inf, 1e30)],
)
def test_limits_may_cross_the_seam(bearing, is_allowed):
    interface = table((170, -170), limits=(150, -150))
    policy = Policy(interface, blocks=[Rate(name="u", of="bearing")])
    policy.step([bearing, 180])
    assert policy.latched != is_allowed
    if bearing != 1e30:
        assert bool(interface.breach([bearing])) != is_allowed


def test_a_reference_that_is_no_number_latches():
    policy = Policy(table(), blocks=[Rate(name="u", of="bearing")])
    policy.step([0, np.nan])
    assert policy.latched


@pytest.mark.parametrize(
    ("signal", "reference", "reason"),
    [
        ({"wrap": 0}, {}, "signals.bearing: wrap: should be greater than 0"),
        ({"wrap": 6.28, "range": [-180, 180]}, {}, "wider than one turn"),
        ({"wrap": 360, "limits": [-180, 180]}, {}, "less than one turn"),
        ({"wrap": 360, "limits": [-90, 90], "ready": [80, -80]}, {}, "arc inside the limits"),
        ({"wrap": 360, "categories": [0, 90]}, {}, "no categories"),
        ({"wrap": 360}, {"range": [-400, 400]}, "references.target: range .* more than one turn"),
        ({"wrap": 360, "limits": [-90, 90]}, {"range": [80, -80]}, "inside the limits of bearing"),
        ({"range": [-2, 2], "ready": [1, -1]}, {}, "ready: .* is inverted"),
        ({"range": [-2, 2]}, {"of": "baring"}, "references.target: .*'bearing'"),
        ({"range": [-2, 2]}, {"range": [-3, 1]}, "inside the range of bearing"),
        ({"range": [-2, 2]}, {"range": [1, -1]}, "is inverted"),
        ({"range": [-2, 2]}, {"name": "u"}, "'u' is used twice"),
    ],
)
def test_a_mistake_is_named(signal, reference, reason):
    keys = {
        "period_s": 1,
        "signals": [{"name": "bearing"} | signal],
        "references": [{"name": "target", "of": "bearing", "range": [-1, 1]} | reference],
        "command": {"name": "u", "range": [0, 1], "safe": 0},
    }
    with pytest.raises(InputError, match=reason):
        Interface.parse(keys)

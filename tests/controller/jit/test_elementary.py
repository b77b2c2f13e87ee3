import math
from fractions import Fraction

import numpy as np
import pytest

from rigloop.controller.jit import elementary

# The greatest error from the true value, in units in the last place.
ULP_BOUNDS = {
    "sin": 2,
    "cos": 2,
    "tan": 4,
    "asin": 2,
    "acos": 2,
    "atan": 2,
    "atan2": 2,
    "exp": 1.5,
    "exp2": 1,
    "expm1": 2,
    "log": 2,
    "log1p": 2,
    "log2": 2,
    "log10": 2,
    "pow": 1.5,
    "sinh": 2,
    "cosh": 2,
    "tanh": 3,
    "asinh": 2,
    "acosh": 2,
    "atanh": 2,
    "hypot": 1.5,
    "cbrt": 1,
    "erf": 2,
    "fmod": 0,
}
BINARY = {"atan2", "pow", "hypot", "fmod"}

LARGEST, SMALLEST_NORMAL = np.finfo(float).max, np.finfo(float).smallest_normal
SPECIAL = np.array([0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan])
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > 52


def _with_neighbours(values):
    """Each value and the floats on either side of it, in both signs."""
    values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, math.inf)])
    return np.concatenate([values, -values])


def _edges():
    """Where a function ends, overflows, underflows or changes its method."""
    extremes = [5e-324, SMALLEST_NORMAL, LARGEST, 1e12, 1e150]
    plain = [0.5, 1, 1.5, 2, 3, 6, 10, 20, 40, 710, 746, 750, 1023, 1024, 1074, 1075]
    powers = 2.0 ** np.array([-500, -54, -27, -0.5, 0.5, 52, 53, 63, 500])
    logarithms = math.log(2) * np.array([0.25, 0.5, 1022, 1024, 1025, 1074, 1075])
    return np.concatenate([SPECIAL, _with_neighbours([*extremes, *plain, *powers, *logarithms])])


def _hardest_angles():
    """The floats nearest to a multiple of pi / 2 in each binade, by continued fractions."""
    # Euler's series: pi / 2 is the sum of n! / (2 n + 1)!!.
    half_pi, term = Fraction(0), Fraction(1)
    for n in range(1, 200):
        half_pi, term = half_pi + term, term * n / (2 * n + 1)
    angles = []
    for exponent in range(1, 45):
        ulp = Fraction(2) ** (exponent - 52)
        angles.append(float((half_pi / ulp).limit_denominator(2**exponent).numerator * ulp))
    return _with_neighbours(angles)


def _anywhere(random, count):
    """Seven draws of `count` floats, each from a range of its own."""
    sign = random.choice([-1.0, 1.0], count)
    patterns = random.integers(-(2**63), 2**63, count).view(float)
    return np.concatenate(
        [
            np.where(np.isnan(patterns), math.nan, patterns),  # no signalling NaN
            sign * 2.0 ** random.uniform(-1074, -1015, count),
            sign * 2.0 ** random.uniform(-60, 60, count),
            sign * (1 + random.uniform(-1, 1, count) * 2.0 ** random.uniform(-53, 0, count)),
            random.uniform(-1.2, 1.2, count),
            random.uniform(-8, 8, count),
            random.uniform(-40, 40, count),
        ]
    )


@np.errstate(all="ignore")
def inputs(name, count=4000, seed=0):
    """One array for each argument, over the whole domain. `count` is the size of each range."""
    random = np.random.default_rng(seed)
    x, edges = _anywhere(random, count), _edges()
    if name not in BINARY:
        groups = [x, edges, random.uniform(-1100, 1100, count)]
        if name in {"sin", "cos", "tan"}:
            quarter_turns = np.rint(2.0 ** random.uniform(0, 42, count))
            groups += [_hardest_angles(), _with_neighbours(quarter_turns * (math.pi / 2))]
        if name in {"exp", "expm1", "sinh", "cosh"}:
            groups += [random.uniform(705, 712, count), random.uniform(-750, -705, count)]
        return (np.concatenate(groups),)

    y = _anywhere(random, count)
    pairs = [(x, y), (x, random.permutation(y)), [a.ravel() for a in np.meshgrid(edges, edges)]]
    if name == "pow":
        exponents = random.uniform(-750, 712, x.size) / np.log(abs(x))  # results of every size
        pairs += [(abs(x), exponents), (x, np.rint(exponents))]
    elif name == "fmod":
        multiples = y * np.rint(2.0 ** random.uniform(0, 56, y.size))
        pairs += [(_with_neighbours(multiples), np.tile(y, 6))]
    else:
        pairs += [(x, x * random.uniform(-2, 2, x.size))]
    return tuple(np.concatenate(argument) for argument in zip(*pairs, strict=True))


@np.errstate(all="ignore")
def reference(name, *arguments):
    """libm's value, in long double where that is the better guide."""
    if name == "erf":
        return np.array([math.erf(x) for x in arguments[0]], np.longdouble)
    function = getattr(np, name)
    exact = function(*(argument.astype(np.longdouble) for argument in arguments))
    if name == "pow":  # glibc's powl(-inf, -2^63) is inf, not 0
        return np.where(np.isinf(arguments[0]), function(*arguments), exact)
    if name in {"sin", "cos", "tan"}:  # the library takes over, and is no better than itself
        (x,) = arguments
        is_far = (abs(x) > 1e12) & np.isfinite(x)
        sine, cosine = (np.array(list(map(f, x[is_far]))) for f in (math.sin, math.cos))
        exact[is_far] = {"sin": sine, "cos": cosine, "tan": sine / cosine}[name]
    return exact


@np.errstate(all="ignore")
def ulp_errors(results, exact):
    """Infinite where a sign is wrong, or where only one of the two is NaN or infinite."""
    rounded = exact.astype(float)
    ulp = np.spacing(np.minimum(abs(rounded), np.nextafter(LARGEST, 0)))
    errors = (abs(results - exact) / ulp).astype(float)
    errors[~np.isfinite(errors) | np.isinf(rounded) | (exact == 0)] = math.inf
    errors[(results == rounded) & np.isinf(errors)] = 0
    errors[np.signbit(results) != np.signbit(rounded)] = math.inf
    errors[np.isnan(results) & np.isnan(rounded)] = 0
    return errors


def assert_within_bound(name, arguments, results):
    errors = ulp_errors(results, reference(name, *arguments))
    worst = errors.argmax()
    allowance = 0 if HAS_LONG_DOUBLE or name == "fmod" else 1  # for the reference's own error
    assert errors[worst] <= ULP_BOUNDS[name] + allowance, (
        f"{name}{tuple(float(argument[worst]) for argument in arguments)} gave {results[worst]}"
    )


def evaluate(name, *arguments):
    columns = (np.asarray(argument, float).tolist() for argument in arguments)
    return np.array(list(map(getattr(elementary, name), *columns)))


def test_every_function_has_a_bound():
    assert set(elementary.__all__) == {*ULP_BOUNDS, "sine_and_cosine"}


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_it_is_within_its_bound_over_the_whole_domain(name):
    arguments = inputs(name)
    assert_within_bound(name, arguments, evaluate(name, *arguments))


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_special_values_are_libms_exactly(name):
    arguments = [SPECIAL]
    if name in BINARY:
        special, other = (a.ravel() for a in np.meshgrid(SPECIAL, [*SPECIAL, 1, -1, 2.5, -3]))
        arguments = [np.concatenate([special, other]), np.concatenate([other, special])]
    np.testing.assert_array_equal(
        evaluate(name, *arguments), reference(name, *arguments).astype(float)
    )


def test_sine_and_cosine_are_sin_and_cos():
    (x,) = inputs("sin", count=200)
    expected = np.column_stack([evaluate("sin", x), evaluate("cos", x)])
    np.testing.assert_array_equal(evaluate("sine_and_cosine", x), expected)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
def test_a_bounded_function_never_passes_one(name):
    assert np.nanmax(abs(evaluate(name, *inputs(name)))) == 1


def test_results_that_a_float_can_hold_are_exact():
    exponents = np.arange(-1074, 1024)
    assert (evaluate("exp2", exponents) == np.ldexp(1.0, exponents)).all()
    assert (evaluate("log2", np.ldexp(1.0, exponents)) == exponents).all()
    assert all(elementary.log10(float(f"1e{n}")) == n for n in range(-307, 309))
    whole = np.arange(-2000.0, 2000.0)
    assert (evaluate("cbrt", whole * whole * whole) == whole).all()
    assert (evaluate("hypot", 3 * whole, 4 * whole) == 5 * abs(whole)).all()
    assert (evaluate("pow", whole * whole, np.full(whole.size, 0.5)) == abs(whole)).all()
    powers = [(x, n) for x in range(-99, 100) for n in range(53) if abs(x**n) < 2**53]
    assert all(elementary.pow(float(x), float(n)) == x**n for x, n in powers)
    (x,) = inputs("exp", count=500)
    np.testing.assert_array_equal(evaluate("pow", x, np.ones(x.size)), x)

"""Plain functions in lanes, against Python's own results."""

import linecache
import math
import runpy

import numpy as np
import pytest

from rigloop.controller.jit import Obstacle, Rows, batch_for, outline
from tests.controller.jit.test_elementary import ULP_BOUNDS, assert_within_bound, evaluate, inputs

SPEEDS, DRAGS = np.array([-2.0, -0.5, 0.0, 0.0, 3.0]), np.array([-4.0, -1.0, -0.2, 0.2, 9.0])
MIXING = np.array([[2.0, 0.5], [-1.0, 3.0]])
SETTINGS = {"gain": 2.5}


def each_row(function, row, end_row, given, results):
    while row < end_row:
        for column, result in enumerate(function(*given[row])):
            results[row, column] = result
        row += 1


def in_lanes(function, given, width, lanes):
    results = np.empty((len(given), width))
    batch = batch_for(each_row, lanes, (function, int, int, Rows(given.shape[1]), Rows(width)))
    ends = np.linspace(0, len(given), lanes + 1).astype(np.int64)
    (call,) = batch.calls(lanes, ends[:-1], ends[1:], given, results)
    call()
    return results


def branches(x, y):
    if x > 1:
        z = y
    elif x > 0 and not y > 0:
        return -x, 0
    elif x < -1 or -0.5 < y <= 0.5:
        z, x = 2, x * y
    else:
        z = (x or y) if y else 3.0
    return z, x + (y > 0)


def loops(x, y):
    total, count = 0.0, 0
    for power in range(1, 6):
        if power * x > 4:
            break
        if y > power / 4:
            continue
        total += x**power
    while abs(y) > 0.01:
        y, count = y / 3, count + 1
        if count == 2 and x > 1:
            break
    for index in range(count):
        total += index
    return total, count


def first_above(x, y):
    for limit in (0.5, 1.0, 1.5):
        if x < limit:
            return limit, y
    return x, -y


def _scaled(value, gain=SETTINGS["gain"], offset=0.0):
    return gain * value + offset


def calls(x, y):
    parts = [_scaled(x, offset=y), _scaled(*(y, 2)), _scaled(x)]
    return sum(part * part for part in parts), max(parts) - min(x, y, 0.3)


def whole_numbers(x, y):
    a, b = int(7 * x), round(3 * y)
    return a // 3 + a % 4, a // (b or 1) + a % (b or -1), math.floor(x) * math.ceil(y), abs(~a >> 1)


def remainders(x, y):
    return x % y, x // y, (x + math.pi) % math.tau - math.pi, abs(x) ** 1.7, x**-2, abs(y) ** 0.5


def saturations(x, y):
    friction = np.sign(x) + np.heaviside(y, 0.5) + math.copysign(2, y)
    return np.clip(x, -1, y), np.where(x > y, x, 2), friction, np.maximum(x, y), np.radians(x)


def tables(x, y):
    return np.interp(2 * x, SPEEDS, DRAGS), np.interp(x, (0, 1), (y, 2 * y)), math.log(abs(x), 3)


def small_arrays(x, y):
    state, rates = np.array([x, y]), np.zeros(3)
    rates[0] = np.linalg.norm(state) + np.sum(MIXING * state)
    if x > 0:
        rates[1] = rates[0] * (MIXING @ np.sin(state))[1]
    mass = np.array([[x, 1.0, y], [1.0, y, 0.0], [0.1, 3.0, x]], dtype=float)
    rates[2] = np.linalg.solve(mass, np.array([1.0, x, y]))[1] + np.dot(state, state)
    return rates


gain = 100.0


def _keyword_only(value, *rest, gain=0.3):
    return gain * value + len(rest)


def idioms(x, y):
    total, pairs, parts = 0, zip((1, 2), (3, 4), strict=True), []
    for index in range(int(2 * abs(x))):
        total += y * index
    part = sum(a * b * x for a, b in pairs) if x > 0 else sum(a * y - b for a, b in pairs)
    parts.append(part)
    state = np.array([1.0, 2.0])
    for index in range(len(state)):
        state[index] *= x
    state += y
    return total, parts[0], state.dot(state), _keyword_only(x), np.clip(x, 0, None), round(x, 2)


def small_integers(x, y):
    table = np.interp(x, [-1, 0, 1], np.array([300, 200, 50], np.uint16), left=y)
    return table, math.pow(round(4096 * x), 6), (10**20 if y > 0 else 0) * 1e-20


def long_table(x, y):
    return np.interp(x, GRID, np.sin(GRID)), np.polyval([1, -2, 0.5], y)


GRID = np.linspace(-1.5, 1.5, 400)
FUNCTIONS = branches, loops, first_above, calls, whole_numbers, remainders, saturations, tables
FUNCTIONS += small_arrays, idioms, small_integers, long_table


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda it: it.__name__)
def test_a_function_gives_pythons_results_and_the_same_bits_in_any_lanes(function):
    given = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    found = outline(function)
    wanted = np.array([function(*row) for row in given.tolist()], float)
    alone, together = (in_lanes(found.function, given, wanted.shape[1], n) for n in (1, 16))
    assert alone == pytest.approx(wanted, rel=1e-11)
    assert np.array_equal(alone, together)
    assert found.shape == wanted.shape[1:]


def random_block(rng, depth, is_in_a_loop):
    def term():
        return str(rng.choice(["a", "b", "c", "0.5", "-1.0"]))

    def condition():
        parts = [f"{term()} {rng.choice(['<', '>='])} {rng.choice(['a', 'b', 'c'])}" for _ in "12"]
        return str(rng.choice([parts[0], " and ".join(parts), " or not ".join(parts)]))

    def inner(is_in_a_loop):
        return [f"    {line}" for line in random_block(rng, depth - 1, is_in_a_loop)]

    lines = []
    for kind in rng.choice(["set", "if", "for", "while", "leave"][: 5 if depth else 1], 3):
        if kind == "set":
            value = f"{term()} {rng.choice([*'+-*'])} {term()}"
            lines.append(f"{rng.choice([*'abc'])} = {value} if {condition()} else {term()} / 2")
        elif kind == "if":
            lines += [f"if {condition()}:", *inner(is_in_a_loop), "else:", *inner(is_in_a_loop)]
        elif kind == "for":
            lines += ["for _ in range(2):", *inner(True)]
        elif kind == "while":
            count = f"count{depth}"
            lines += [f"{count} = 0", f"while {count} < 3 and ({condition()}):"]
            lines += [f"    {count} += 1", *inner(True)]
        else:
            way = rng.choice(["break", "continue"]) if is_in_a_loop else "return c, b, a"
            lines += [f"if {condition()}:", f"    {way}"]
    return lines


@pytest.mark.parametrize("seed", range(12))
def test_random_branches_and_loops_give_pythons_bits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    counts = "count1 = count2 = count3 = 0"
    body = "\n    ".join([counts, *random_block(rng, 3, False), "return a, b, c"])
    (tmp_path / "random_code.py").write_text(f"def function(a, b, c):\n    {body}\n")
    function = runpy.run_path(tmp_path / "random_code.py")["function"]
    given = rng.uniform(-1, 1, (400, 3))
    wanted = [function(*row) for row in given.tolist()]
    assert np.array_equal(
        in_lanes(outline(function).function, given, 3, (1, 4, 8)[seed % 3]), wanted
    )


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_a_library_function_is_within_its_bound_over_the_whole_domain(name):
    numpys = getattr(np, name, math.erf)
    maths = getattr(math, name)

    def both(*arguments):
        return numpys(*arguments), maths(*arguments)

    arguments = inputs(name, count=1000)
    results = in_lanes(both, np.column_stack(arguments), 2, 8)
    assert_within_bound(name, arguments, results[:, 0])
    for column in results.T:
        assert np.array_equal(column, evaluate(name, *arguments), equal_nan=True)


def gamma(x):
    return 2 * math.gamma(x)


def through_a_helper(x):
    return 1 + gamma(x)


def indexed(x):
    return DRAGS[int(x)]


def own_noise(x):
    return x + np.random.normal()


def keeps_a_history(x):
    DRAGS[0] = x
    return x


def changes_an_alias(x):
    first = np.zeros(2)
    second = first
    first[0] = x
    return second[0]


def returns_from_a_loop(x):
    while x < 9:
        x = 2 * x
        if x > 5:
            return 0.0
    return x


def becomes_a_float(x):
    flag = False
    while flag < x:
        flag += 0.5
    return flag


def shares_in_one_branch(x):
    kept = np.zeros(2)
    changed = kept if x > 0 else np.ones(2)
    changed[0] = x
    return kept[0]


def zips_a_count(x):
    return sum(a * b for a, b in zip(range(int(x)), DRAGS, strict=False))


def changes_an_argument(x):
    return np.multiply(DRAGS, 2, DRAGS)[0] * x


def may_not_return(x):  # noqa: RET503
    if x > 0:
        return x


@pytest.mark.parametrize(
    ("function", "cause", "line"),
    [
        (through_a_helper, "the call of gamma", "return 2 * math.gamma(x)"),
        (indexed, "an index that is not a constant", "return DRAGS[int(x)]"),
        (own_noise, "the call of normal", "return x + np.random.normal()"),
        (keeps_a_history, "an assignment into an array", "DRAGS[0] = x"),
        (changes_an_alias, "an assignment into an array", "first[0] = x"),
        (returns_from_a_loop, "a variable that is first set within a loop", "return x"),
        (becomes_a_float, "a variable whose type changes", None),
        (shares_in_one_branch, "an assignment into an array", "changed[0] = x"),
        (
            zips_a_count,
            "this use of a range",
            "return sum(a * b for a, b in zip(range(int(x)), DRAGS, strict=False))",
        ),
        (
            changes_an_argument,
            "this form of multiply",
            "return np.multiply(DRAGS, 2, DRAGS)[0] * x",
        ),
        (may_not_return, "a function that may end without a return", "return x"),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_what_lanes_would_get_wrong_is_refused_at_its_line(function, cause, line):
    found = outline(function)
    assert isinstance(found, Obstacle) and found.cause.startswith(cause)
    assert [linecache.getline(__file__, number).strip() for _, number in found.places[:1]] == [
        line
    ] * bool(line)
    assert DRAGS[0] == -4

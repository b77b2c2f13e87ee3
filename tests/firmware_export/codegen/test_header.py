import subprocess

import numpy as np
import pytest

from rigloop.controller import Cells, Command, InputError, Interface, Origin, Policy, Signal, Table
from rigloop.controller.policy.blocks import Difference
from rigloop.firmware_export import export
from tests.firmware_export.tools import STRICT, need, stored
from tests.helpers import ROOT, edited
from tests.random_policies import awkward_policy, block_policy, random_policy

LANGUAGES = [
    ["gcc", "-xc", "-std=c99"],
    ["g++", "-xc++", "-std=c++98"],
    ["g++", "-xc++", "-std=c++20"],
]


def build(folder, source, language=LANGUAGES[0], *flags):
    (folder / "main.c").write_text(source)
    command = [*language, *STRICT, *flags, "main.c", "-o", "main"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def output_of(folder, source, language=LANGUAGES[0]):
    built = build(folder, source, language)
    assert built.returncode == 0, built.stderr
    return subprocess.run(
        [folder / "main"], capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda words: words[-1])
def test_many_headers_go_into_one_program_without_a_warning(language, pendulum, cruise, tmp_path):
    policies = {"balance": pendulum, "cruise": cruise}
    policies |= {f"random{seed}": random_policy(seed) for seed in range(20)}
    policies |= {f"awkward{seed}": awkward_policy(seed) for seed in range(20)}
    samples = {"balance": [0.02, 0], "cruise": [16, 17, 3]}
    includes, calls, expected = [], [], []
    for name, policy in policies.items():
        export(policy, tmp_path / f"{name}.h")
        sample = samples.get(name, [0.5, 0.25, 2, 3])
        literals = ", ".join(f"{float(value)}f" for value in sample)
        includes += [f'#include "{name}.h"'] * 2
        calls.append(
            f"{{ const float x[{name.upper()}_N_SIGNALS] = {{{literals}}};"
            f'{name}_state s; {name}_reset(&s); printf("%.9g ", (double){name}_step(&s, x)); }}'
        )
        policy.reset()
        expected.append(f"{policy.step(sample):.9g}")
    source = "\n".join(
        ["#include <stdio.h>", *includes, "int main(void) {", *calls, "return 0; }\n"]
    )
    assert output_of(tmp_path, source, language) == expected


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda words: words[-1])
def test_several_commands_references_and_a_take_over(language, tmp_path):
    includes, calls, expected = [], [], []
    for seed in range(8):
        export(policy := block_policy(seed), tmp_path / f"p{seed}.h")
        present = [command.span[1] for command in policy.interface.commands]
        call = f"p{seed}_reset_to(&s, u); p{seed}_step(&s, x, u); p{seed}_step(&s, x, u);"
        if len(present) == 1:
            call = f"p{seed}_reset_to(&s, *u); p{seed}_step(&s, x); *u = p{seed}_step(&s, x);"
        includes.append(f'#include "p{seed}.h"')
        calls.append(
            f"{{ p{seed}_state s; const float x[P{seed}_N_SIGNALS] = {{2, 540, 1, 7, -170}};"
            f"float u[P{seed}_N_COMMANDS] = {{{', '.join(f'{u}f' for u in present)}}}; {call}"
            f'for (int i = 0; i < P{seed}_N_COMMANDS; ++i) printf("%.9g ", (double)u[i]); }}'
        )
        policy.reset(present)
        *_, commands = (policy.step([2, 540, 1, 7, -170]) for _ in range(2))
        assert not policy.latched
        expected += [f"{command:.9g}" for command in np.ravel(commands)]
    source = "\n".join(["#include <stdio.h>", *includes, "int main(void) {", *calls, "}\n"])
    assert output_of(tmp_path, source, language) == expected


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/stored/*/*.npy")), ids=lambda p: p.stem)
def test_a_stored_policy_decides_in_c_as_it_did(path, tmp_path):
    export(Policy.load(path.with_suffix(".policy")), tmp_path / "p.h", allow_unfinished=True)
    rows = np.load(path).astype(np.float32)
    rows[:, :-1].tofile(tmp_path / "signals")
    source = f"""
        #include <stdio.h>
        #include "p.h"
        int main(void) {{
            FILE *file = fopen("{tmp_path}/signals", "rb");
            float x[P_N_SIGNALS];
            p_state s;
            p_reset(&s);
            while (fread(x, sizeof x, 1, file)) printf("%.9g ", (double)p_step(&s, x));
        }}
    """
    assert np.array_equal(np.float32(output_of(tmp_path, source)), rows[:, -1])


@pytest.mark.parametrize(
    ("target", "compiler"),
    [
        ("atmega328p", ["avr-g++", "-xc++", "-mmcu=atmega328p"]),
        ("atmega328p", ["avr-gcc", "-std=c99", "-mmcu=attiny85"]),  # which cannot multiply
        ("cortex-m0", ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0", "-ffreestanding"]),
    ],
    ids=["mega", "tiny", "m0"],
)
def test_headers_cross_compile_without_a_warning(target, compiler, tmp_path):
    need(target)
    lines = []
    for number, policy in enumerate(
        [
            *map(random_policy, range(8)),
            *map(awkward_policy, range(12)),
            *map(block_policy, range(6)),
        ]
    ):
        export(policy, tmp_path / f"p{number}.h")
        lines += [f"#define P{number}_SELF_TEST", f'#include "p{number}.h"']
        lines += [f"int f{number}(void) {{ return p{number}_self_test(); }}"]
    built = build(tmp_path, "\n".join([*lines, ""]), compiler, "-c", "-O0")
    assert (built.returncode, built.stderr) == (0, "")


@pytest.mark.parametrize(
    ("values", "c_type"),
    [((-128, 127), "int8_t"), ((0, 255), "uint8_t"), ((-1, 128), "int16_t"), ((0, 256), "int16_t")],
)
def test_a_table_has_the_narrowest_type_that_is_exact(values, c_type, pendulum, tmp_path):
    table = Table.zeros([Cells.over(pendulum.interface, "angle", 2)]).holding(values)
    export(Policy(pendulum.interface, [table]), tmp_path / "p.h")
    assert f"static const {c_type} p_table0[2]" in (tmp_path / "p.h").read_text()


@pytest.mark.parametrize(
    ("edits", "passes"),
    [
        ((), "1"),
        ((", 30000, 0u}", ", 30000, 1u}"), "0"),
        ((" * 2; /* force */", " * 4; /* force */"), "0"),
    ],
    ids=["whole", "a value that is never read", "the code"],
)
def test_the_self_test_notices_damage(edits, passes, tmp_path):
    export(stored("cartpole-model"), header := tmp_path / "p.h")
    header.write_text(edited(header.read_text(), *edits))
    source = """
        #include <stdio.h>
        #define P_SELF_TEST
        #include "p.h"
        int main(void) { printf("%d", p_self_test()); return 0; }
    """
    assert output_of(tmp_path, source) == [passes]


def test_ready_is_the_ready_window(tmp_path):
    export(stored("cartpole-model"), tmp_path / "p.h")
    source = """
        #include <math.h>
        #include <stdio.h>
        #include "p.h"
        static void try_at(float a, float b) { const float x[] = {a, b}; printf("%d", p_ready(x)); }
        int main(void) {
            try_at(0.15f, -0.065f); try_at(0.1501f, 0); try_at(0, -0.0651f); try_at(0, NAN);
            return 0;
        }
    """
    assert output_of(tmp_path, source) == ["1000"]


def test_the_integer_entry_point_and_the_latch(pendulum, tmp_path):
    export(pendulum, tmp_path / "my-rig.h")
    source = """
        #include <stdio.h>
        #include "my-rig.h"
        static my_rig_state s;
        static void step(int16_t angle, int16_t spin) {
            const int16_t counts[] = {angle, spin};
            const int command = my_rig_step_counts(&s, counts);
            printf("%d:%d ", command, my_rig_latched(&s));
        }
        int main(void) {
            step(21845, 16384);
            my_rig_reset(&s); step(21845, 16384); step(30682, 16384); step(21845, 16384);
            my_rig_reset(&s); step(2086, 16384); step(2085, 16384);
            my_rig_reset(&s); step(21845, -1);
            return 0;
        }
    """
    assert output_of(tmp_path, source) == ["0:1", "-30000:0", "0:1", "0:1", "30000:0", "0:1", "0:1"]


def test_every_count_becomes_the_float_that_division_gives_without_an_fpu(tmp_path):
    decimals, signals = range(-1, 11), [Signal(name=name, range=(0, 1)) for name in "ab"]
    includes, calls = [], []
    for number, places in enumerate(decimals):
        largest = 32766.5 / 10**places
        command = Command(name="u", range=(-largest, largest), safe=0)
        interface = Interface(period_s=1, signals=signals, command=command)
        gap = Difference(name="u", of="a", minus="b")
        export(Policy(interface, blocks=[gap]), tmp_path / f"p{number}.h")
        includes += [f"#define P{number}_SOFT_FLOAT 1", f'#include "p{number}.h"']
        calls.append(f"""for (int n = -32766; n <= 32766; ++n) {{
            const float x[] = {{(float)n / 32768, (float)-n / 32768}};
            p{number}_state s;
            p{number}_reset(&s);
            const float u = p{number}_step(&s, x);
            printf("%lu ", (unsigned long)p{number}_bits(u));
        }}""")
    source = "\n".join(["#include <stdio.h>", *includes, "int main(void) {", *calls, "}\n"])
    counts = np.arange(-32766, 32767, dtype=np.float32)
    expected = [counts / np.float32(10**n) if n > 0 else counts * 10**-n for n in decimals]
    found = np.array(output_of(tmp_path, source), np.uint32)
    assert np.array_equal(found, np.concatenate(expected).view(np.uint32))


def test_an_angle_is_rounded_down_without_an_fpu(tmp_path):
    """At every exponent: the powers of two, their neighbours, and a sweep between them."""
    export(block_policy(0), tmp_path / "p.h")
    source = """
        #include <stdio.h>
        #define P_SOFT_FLOAT 1
        #include "p.h"
        static int is_wrong(uint32_t bits) {
            float x;
            P_COPY(&x, &bits, sizeof x);
            const double up = p_floor(x), down = p_floor(-x), size = (double)x;
            return !(up <= size && size < up + 1 && down <= -size && -size < down + 1);
        }
        int main(void) {
            int wrong = 0;
            for (uint32_t at = 0; at < p_bits(2147483648.0f); at += 1024) {
                wrong += is_wrong(at) + is_wrong(at + 1) + is_wrong(at + 1023);
            }
            printf("%d", wrong);
        }
    """
    assert output_of(tmp_path, source) == ["0"]


def test_the_header_needs_no_library_and_no_writable_memory(tmp_path):
    export(random_policy(1), tmp_path / "p.h")
    source = '#include "p.h"\nfloat f(p_state *s, const float *x) { return p_step(s, x); }\n'
    assert build(tmp_path, source, LANGUAGES[0], "-c", "-fno-stack-protector").returncode == 0
    symbols = subprocess.check_output(["nm", tmp_path / "main"], text=True).splitlines()
    assert {line.split()[-2].lower() for line in symbols} == {"t", "r"}


def test_fast_math_is_refused(pendulum, tmp_path):
    export(pendulum, tmp_path / "p.h")
    built = build(tmp_path, '#include "p.h"\n', LANGUAGES[0], "-c", "-ffast-math")
    assert "Fast math" in built.stderr


@pytest.mark.parametrize(
    "text", ["*/ oops /*", "*/*/ oops", "*\\\n/ oops", "??/", "???/\n#error oops", "\u202e°\x00"]
)
def test_text_from_a_task_stays_text(text, pendulum, tmp_path):
    signals = [signal.model_copy(update={"unit": text}) for signal in pendulum.interface.signals]
    command = pendulum.interface.command.model_copy(update={"unit": text})
    interface = pendulum.interface.replaced(signals=signals, command=command)
    origin = Origin(task_name=text, learner=text)
    export(Policy(interface, pendulum.tables, pendulum.head, origin), tmp_path / "p.h")
    built = build(tmp_path, '#include "p.h"\n', LANGUAGES[0], "-E")
    assert built.returncode == 0, built.stderr
    assert "oops" not in (tmp_path / "main").read_text()


@pytest.mark.parametrize("name", ["2wheel.h", "régler.h", "a+b.h", "notes.txt"])
def test_a_name_that_c_cannot_use_is_refused(name, pendulum, tmp_path):
    with pytest.raises(InputError, match="name"):
        export(pendulum, tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_every_export_gives_the_same_bytes(pendulum, pendulum_file, tmp_path):
    export(pendulum, tmp_path / "p.h")
    first = (tmp_path / "p.h").read_bytes()
    export(Policy.load(pendulum_file), tmp_path / "p.h")
    assert (tmp_path / "p.h").read_bytes() == first

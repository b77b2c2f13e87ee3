"""The layout, the examples, and the package as users install it."""

import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from functools import cache

import pytest

from tests.helpers import ROOT

LAYERS = ["controller", "sim", "hil", "firmware_export", "cli"]
# Modules that the manual names, and so stay where they are.
PUBLIC_MODULES = {"sim": {"gym_env.py", "margins.py"}, "cli": {"__main__.py"}}
PARTS = {
    "controller": ["support", "jit", "kalman.py", "interface", "policy", "design", "learners"],
    "sim": [
        *("engine", "task", "plants", "baselines", "scheduling"),
        *("analysis", "training", "identification", "sweep"),
    ],
    "firmware_export": ["codegen", "library", "targets", "verify", "emulation"],
    "cli": ["console", "report", "commands"],
    "hil": [
        *("safety", "transport", "protocol", "logs", "runtime"),
        *("commissioning", "learning", "plant_server"),
    ],
}


@cache
def imported_modules(path):
    return [*_imported_modules(path)]


def _imported_modules(path):
    package = ".".join(["rigloop", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_those_before_it(layer):
    modules = [name for path in (ROOT / layer).rglob("*.py") for name in imported_modules(path)]
    ours = {name.split(".")[1] for name in modules if name.startswith("rigloop.")}
    assert layer in ours
    assert ours <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize(("layer", "part"), [(x, part) for x in PARTS for part in PARTS[x]])
def test_a_part_imports_only_those_before_it(layer, part):
    files = [ROOT / layer / part] if part.endswith(".py") else (ROOT / layer / part).rglob("*.py")
    names = {name for path in files for name in imported_modules(path)}
    ours = {name.split(".")[2] for name in names if name.startswith(f"rigloop.{layer}.")}
    later = {name.removesuffix(".py") for name in PARTS[layer][PARTS[layer].index(part) + 1 :]}
    assert not ours & later


@pytest.mark.parametrize("layer", PARTS)
def test_a_folder_holds_only_its_parts_and_each_is_entered_by_its_init(layer):
    held = {path.relative_to(ROOT / layer).parts[0] for path in (ROOT / layer).rglob("*.py")}
    assert held == {"__init__.py", *PARTS[layer], *PUBLIC_MODULES.get(layer, ())}
    for path in (path for folder in LAYERS for path in (ROOT / folder).rglob("*.py")):
        for name in imported_modules(path):
            module = name.split(".")[1:-1]
            is_within = path.is_relative_to(ROOT.joinpath(*module[:2]))
            if name.startswith(f"rigloop.{layer}.") and not is_within:
                assert len(module) <= 2 or ROOT.joinpath(*module).is_dir(), (
                    f"{path} reaches into {name}"
                )


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, tmp_path):
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if path.suffix != ".pyc" and not path.name.startswith(".")}


def test_a_wheel_has_every_file_and_runs_beside_a_users_own_sim_module(tmp_path):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", source], cwd=tmp_path, check=True
    )
    wheel = next(tmp_path.glob("*.whl"))
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    for layer in LAYERS:
        assert files_in(site / "rigloop" / layer) == files_in(ROOT / layer)
    work.mkdir()
    (work / "sim.py").write_text("raise SystemExit('the wrong sim')")
    # Without `site`, the editable install is not on the path, but its dependencies are.
    paths = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    policy = ROOT / "tests/stored/1/pendulum-pod.policy"
    command = [sys.executable, "-S", "-m", "rigloop.cli", "verify", str(policy)]
    environment = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0 mismatches" in done.stdout


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name
)
def test_every_link_in_the_manual_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"

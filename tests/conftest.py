import os

import pytest
from hypothesis import settings

from rigloop.sim import load_task, train

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _logs_go_to_a_scratch_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def pendulum():
    return train(load_task("pendulum"), "pod").policy


@pytest.fixture(scope="session")
def cruise():
    return train(load_task("cruise"), "pod").policy


@pytest.fixture(scope="session")
def pendulum_file(pendulum, tmp_path_factory):
    path = tmp_path_factory.mktemp("policies") / "pendulum.policy"
    pendulum.save(path)
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report

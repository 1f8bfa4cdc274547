import gc
import json
import os
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from beliefkit.cli.main import main
from beliefkit.soba.runs.run_directory import REPORT_FILE, REPORT_FILE_SIGNATURES
from tests.clients import clients  # noqa: F401
from tests.postgres import PostgresCluster

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, and subprocesses that tests interrupt would inherit
# that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# An unexpected exception must fail its test with a traceback instead of becoming exit code 1.
os.environ["BELIEFKIT_DEBUG"] = "1"

# Test workers run in parallel, and idle OpenMP threads would busy-wait on cores that other workers need.
os.environ.setdefault("OMP_NUM_THREADS", "1")

ROOT = Path(__file__).parent.parent
SLOW_FILES = {
    *("test_harnesses", "test_docs", "test_concurrent_writers", "test_http_every_route", "test_run_local"),
    *(
        "test_run_transformers_serve",
        "test_concurrent_reviewers",
        "test_api_page",
        "test_limits",
        "test_downloads",
    ),
    *("test_mcp_stdio", "test_promises", "test_b3_run", "test_families", "test_arbiter_evaluation"),
}


@pytest.fixture(scope="session")
def shared_data():
    """Return the directory of the public data sets, which are not part of the repository."""
    directory = Path(os.environ.get("BELIEFKIT_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip(f"the public data sets are not at {directory}: set BELIEFKIT_DATA")
    return directory


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs `beliefkit ARGUMENTS` in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BELIEFKIT_DB", raising=False)

    def run_cli(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_cli


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Make garbage collection rare, since each full pass rescans millions of imported objects."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        gc.enable()


def pytest_collection_modifyitems(items):
    """Order slow and large test files first, so that no worker is still running one at the end."""
    test_counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.stem not in SLOW_FILES, -test_counts[item.path], item.path))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skip as a failure if BELIEFKIT_NO_SKIPS is set. CI provides every test dependency."""
    report = yield
    if report.skipped and os.environ.get("BELIEFKIT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which BELIEFKIT_NO_SKIPS forbids: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def reduce_examples_on_postgresql(request):
    """Run a third of a property test's examples on PostgreSQL, where each takes three times as long."""
    attribute = "_hypothesis_internal_use_settings"
    if "postgresql" in request.node.name and (original := getattr(request.function, attribute, None)):
        reduced = settings(original, max_examples=max(original.max_examples // 3, 4))
        request.getfixturevalue("monkeypatch").setattr(request.function, attribute, reduced)


@pytest.fixture(scope="session")
def postgres():
    if not PostgresCluster.find_bin_directory():
        pytest.skip("PostgreSQL's initdb was not found: install the server, or put it on PATH")
    with PostgresCluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """Return the location of an empty database, once for each backend."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").reset_database()
    return str(tmp_path / "memory.db")


@pytest.fixture
def no_report_page(monkeypatch):
    """Disable a run's HTML report, whose charts take most of a small run's time."""
    monkeypatch.setattr("beliefkit.soba.runs.results.render_report", lambda *_: "")
    monkeypatch.setitem(REPORT_FILE_SIGNATURES, REPORT_FILE, "")

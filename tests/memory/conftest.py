import inspect
import itertools
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from beliefkit import Store
from beliefkit.memory.db.database import Database
from tests.clients import CLIENTS
from tests.postgres import ReusableDatabase

TODAY = datetime(2026, 12, 1, tzinfo=UTC)
_namespace_ids = itertools.count()


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    """Run a `through_clients` test on each client too, if it reaches the database only through `store`.

    Property tests are excluded, because they are slow.
    """
    fixture_names = set(inspect.signature(metafunc.function).parameters)
    if (
        metafunc.definition.get_closest_marker("through_clients")
        and fixture_names & {"store", "make_store"}
        and "db" not in fixture_names
        and not hasattr(metafunc.function, "hypothesis")
        and "given" not in metafunc.function.__code__.co_names
        and not metafunc.definition.get_closest_marker("store_only")
    ):
        backends = ["sqlite", "postgresql", *CLIENTS]
        metafunc.definition.add_marker(pytest.mark.parametrize("db", backends, indirect=True))


class FakeClock:
    """Clock that returns TODAY until `advance` is called or `now` is set."""

    def __init__(self):
        self.now = TODAY

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


@pytest.fixture
def clock():
    return FakeClock()


def create_tables(db):
    with closing(Database(db, timeout=5)) as database, database.transaction(write=True):
        return db


@pytest.fixture(scope="session")
def sqlite_tables(tmp_path_factory):
    return partial(shutil.copy, create_tables(tmp_path_factory.mktemp("tables") / "memory.db"))


@pytest.fixture(scope="session")
def reusable_database(postgres):
    with closing(ReusableDatabase(postgres, create_tables)) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """Return the location of an empty database, once for each backend.

    For a test that uses `store` it has tables, which is faster than migrating, unless it is `store_only`.
    """
    has_tables = "store" in request.fixturenames and not request.node.get_closest_marker("store_only")
    if request.param == "postgresql":
        if has_tables:
            return request.getfixturevalue("reusable_database").reset()
        return request.getfixturevalue("postgres").reset_database()
    path = str(tmp_path / "memory.db")
    if has_tables and request.param == "sqlite":
        request.getfixturevalue("sqlite_tables")(path)
    return path


@pytest.fixture
def store(db, clock, request):
    """Yield an empty store."""
    backend = request.node.callspec.params["db"]
    store_context = (
        request.getfixturevalue("clients").open_client(backend, db, clock)
        if backend in CLIENTS
        else Store(db, clock=clock)
    )
    with store_context as open_store:
        yield open_store


@pytest.fixture
def make_store(store):
    """Return a factory of stores, each on a new namespace, such as for each example of a property test."""
    return lambda: store.namespace(f"example-{next(_namespace_ids)}")


@pytest.fixture
def write_table(tmp_path):
    def write_file(content, name="claims.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file

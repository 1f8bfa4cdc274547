"""Temporary PostgreSQL cluster on a free loopback port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path


class PostgresCluster:
    def __init__(self, *, fsync=False, bin_directory=None):
        self._bin_directory = bin_directory or self.find_bin_directory()
        self._fsync = fsync
        self._database_numbers = itertools.count()
        self._shared_database_url = None

    @staticmethod
    def find_bin_directory():
        """Return the directory that contains `initdb`, or None. Debian does not put it on PATH."""
        candidates = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        return next((Path(program).resolve().parent for program in candidates if program), None)

    @classmethod
    def find_pgvector_bin_directory(cls):
        """Return the bin directory of a PostgreSQL installation that has pgvector, or None.

        BELIEFKIT_PGVECTOR, an installation prefix such as a conda environment, overrides the system
        installation.
        """
        if prefix := os.environ.get("BELIEFKIT_PGVECTOR"):
            return Path(prefix, "bin")
        return (
            cls.find_bin_directory()
            if any(Path("/usr/share/postgresql").glob("*/extension/vector.control"))
            else None
        )

    def __enter__(self):
        self._directory = tempfile.mkdtemp(prefix="beliefkit-pg-")
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._directory, self._user)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self._run_program(
            "initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync} -c max_connections=200"
        self._run_program("pg_ctl", "start", "--wait", "--log", "log", "--options", options)
        return self

    def __exit__(self, *_):
        self._run_program("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._directory)

    def _run_program(self, program, *arguments):
        command = [self._bin_directory / program, *arguments, "--pgdata", "data"]
        subprocess.run(command, cwd=self._directory, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def get_url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def execute(self, statement, *parameters):
        import psycopg

        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(statement, parameters or None)

    def reset_database(self):
        """Empty the shared database and return its URL. This is several times faster than creating one."""
        import psycopg

        self._shared_database_url = self._shared_database_url or self.create_database()
        with psycopg.connect(self._shared_database_url, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self._shared_database_url

    def create_pgvector_database(self):
        import psycopg

        with psycopg.connect(url := self.reset_database(), autocommit=True) as connection:
            connection.execute("CREATE EXTENSION vector")
        return url

    def create_database(self):
        name = f"test_{next(self._database_numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class ReusableDatabase:
    """A database whose rows are deleted between tests, which is ten times cheaper than creating one.

    `create_tables` takes a URL. The database is replaced if a test has changed more than its rows.
    """

    _SELECT_FINGERPRINT = """
        SELECT (SELECT array_agg(xmin::text || relname ORDER BY oid) FROM pg_class
                WHERE relnamespace = 'public'::regnamespace),
            (SELECT count(*) FROM pg_db_role_setting), (SELECT count(*) FROM pg_proc WHERE oid > 16383),
            (SELECT version_num FROM bk_version)
    """

    def __init__(self, cluster, create_tables):
        self._cluster, self._create_tables = cluster, create_tables
        self._url = self._connection = self._fingerprint = None

    def reset(self):
        """Return the URL of a database with empty tables."""
        import psycopg

        with suppress(psycopg.Error):
            if self._connection and self._read_fingerprint() == self._fingerprint:
                self._connection.execute(self._reset_script)
                return self._url
        self.close()
        self._url = self._create_tables(self._cluster.create_database())
        self._connection = psycopg.connect(self._url, autocommit=True)
        self._fingerprint, self._reset_script = self._read_fingerprint(), self._build_reset_script()
        return self._url

    def close(self):
        if self._connection:
            self._connection.close()
            self._cluster.execute(f"DROP DATABASE {self._url.rpartition('/')[2]} WITH (FORCE)")

    def _read_fingerprint(self):
        return self._connection.execute(self._SELECT_FINGERPRINT).fetchone()

    def _build_reset_script(self):
        tables = self._connection.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'bk_version'"
        )
        return (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid();"
            "SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';"
            + "".join(f"DELETE FROM {name};" for (name,) in tables)
        )

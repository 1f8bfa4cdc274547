"""The store behind a real PgBouncer in transaction mode."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from beliefkit import InvalidInput, Store

CONFIG = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
"""


def wait_for_port(port, timeout=20):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise TimeoutError(f"PgBouncer did not listen on port {port} within {timeout} s.")


@pytest.fixture
def pooler_url(postgres):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("pgbouncer was not found: install it, or put it on PATH")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        Path(directory, "users.txt").write_text('"test" ""\n')
        Path(directory, "pgbouncer.ini").write_text(CONFIG.format(server_port=postgres.port, port=port))
        # PgBouncer refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program, "--quiet", "pgbouncer.ini"], cwd=directory, user=user) as process:
            try:
                wait_for_port(port)
                yield postgres.create_database().replace(f":{postgres.port}/", f":{port}/")
            finally:
                process.kill()


@pytest.mark.parametrize("query", ["", "?prepare_threshold=None"])
def test_successive_clients_share_pooled_sessions(pooler_url, query, tmp_path):
    path = tmp_path / "claims.csv"
    path.write_text("entity,key,value,source\n" + "".join(f"e{index},k,v,file\n" for index in range(50)))
    for client_index in range(3):
        with Store(pooler_url + query, namespace=f"client-{client_index}") as store:
            for index in range(10):
                store.write(f"person{index}", "city", "Lisbon", source="crm")
            store.import_claims(path)
            store.reconcile()
            assert len(store.search("Lisbon", limit=20)) == 10
            assert len(store.beliefs()) == 60


def test_invalid_prepare_threshold_is_rejected():
    with pytest.raises(InvalidInput, match=r"prepare_threshold.*'often'"):
        Store("postgresql://127.0.0.1/unused?prepare_threshold=often")

import inspect
import io
import subprocess
import sys

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.api.fact_store import TokenStore
from beliefkit.api.operation import Operation
from beliefkit.api.requests.base import get_fields, get_result_type
from beliefkit.memory.handlers.registry import get_handler

REQUEST_TYPES = [
    member.request_type
    for cls in (Store, TokenStore)
    for _, member in inspect.getmembers_static(cls)
    if isinstance(member, Operation)
]


@pytest.mark.parametrize("request_type", REQUEST_TYPES)
def test_handler_returns_the_declared_result_type(request_type):
    assert inspect.signature(get_handler(request_type)).return_annotation == get_result_type(request_type)


@pytest.mark.parametrize("request_type", REQUEST_TYPES)
def test_docstring_documents_every_argument(request_type):
    docstring = request_type.__doc__
    assert [name for name in get_fields(request_type) if f"{name}: " not in docstring] == []
    assert "Returns:" in docstring
    assert "Raises:" in docstring


def test_read_imports_no_unneeded_handlers():
    script = "import sys, beliefkit; beliefkit.Store(':memory:').read('e', 'k'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "beliefkit.memory.handlers.reads" in modules
    assert not {"beliefkit.memory.handlers.writes", "beliefkit.memory.handlers.files", "numpy"} & set(modules)
    assert not {"beliefkit.tables", "jmespath"} & set(modules)


def test_erasure_of_a_shared_fact_serializes_its_counts(store):
    store.write("e", "k", "v", "a")
    store.write("e", "k", "v", "b")
    erasure = store.forget("e", "k", source="a")
    assert erasure.model_dump(mode="json", include={"facts", "claims"}) == {"facts": 0, "claims": 1}
    assert erasure != 0


def test_token_with_sources_none_is_rejected(store):
    with pytest.raises(InvalidInput, match="any_source=True"):
        store.tokens.create("bot", sources=None)


def test_export_omits_trust_that_a_key_inherits(store):
    for source in "ab":
        store.write("e", "inherited", "v", source)
    store.trust("a", 0.9)
    store.trust("a", 0.9, key="explicit")
    with Store(":memory:") as restored:
        restored.import_claims(io.StringIO(store.export(claims=True)))
        restored.trust("a", 0.6)
        assert restored.trust("a", key="inherited")[0].by_key["inherited"].reliability == 0.6
        assert restored.trust("a", key="explicit")[0].by_key["explicit"].reliability == 0.9

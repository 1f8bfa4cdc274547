"""Each command offers every argument of its request class, with the same default."""

import dataclasses
import inspect

import pytest
from typer.main import get_command

from beliefkit import Store
from beliefkit.api.fact_store import TokenStore
from beliefkit.api.operation import Operation
from beliefkit.api.requests.base import get_fields
from beliefkit.cli.main import build_app

# `read` calls read_all, and `review --counts` calls review_counts.
METHODS_WITHOUT_COMMAND = {"exists", "read_all", "read_many", "review_counts", "write_many"}
COMMON_PARAMETERS = {"db", "namespace", "as_json"}
CLI_ONLY_PARAMETERS = {
    "write": {"json_value"},
    "deny": {"json_value"},
    "retract": {"json_value"},
    "remember": {"base_url", "api_key_env", "max_tokens", "extra_body", "dtype"},
    "changes": {"follow"},
    "match": {"format"},
    "review": {"format", "counts"},
}
FIELD_NAMES = {
    ("forget", "everything"): "all",
    ("schema", "whole_list"): "list",
    ("schema", "column_type"): "type",
    ("import_claims", "file"): "path",
    ("export", "out"): "to",
    ("create", "source"): "sources",
}
REQUEST_TYPES = {
    name: member.request_type
    for cls in (Store, TokenStore)
    for name, member in inspect.getmembers_static(cls)
    if isinstance(member, Operation) and name not in METHODS_WITHOUT_COMMAND
}


@pytest.fixture(scope="module")
def commands():
    top_level = get_command(build_app(facts_only=False)).commands
    return top_level | top_level["tokens"].commands | {"import_claims": top_level["import"]}


def get_command_defaults(method_name, command):
    """Return the default of each parameter of `command`, by the name of its request field."""
    excluded = COMMON_PARAMETERS | CLI_ONLY_PARAMETERS.get(method_name, set())
    defaults = {}
    for parameter in command.params:
        if parameter.name.startswith("no_"):
            defaults[parameter.name.removeprefix("no_")] = not parameter.default
        elif parameter.name not in excluded:
            defaults[FIELD_NAMES.get((method_name, parameter.name), parameter.name)] = parameter.default
    return defaults


@pytest.mark.parametrize("method_name", REQUEST_TYPES)
def test_command_matches_request_fields(commands, method_name):
    command_defaults = get_command_defaults(method_name, commands[method_name])
    fields = get_fields(REQUEST_TYPES[method_name])
    assert command_defaults.keys() == fields.keys()
    for name, field in fields.items():
        if field.default is not dataclasses.MISSING:
            # A repeatable option is None when it is omitted.
            assert command_defaults[name] == (None if field.default == () else field.default), name


@pytest.mark.parametrize("arguments", [("deny", "e", "k", "v"), ("note", "Likes tea.")])
def test_agent_and_metadata_are_stored(cli, arguments):
    assert cli(*arguments, "--source", "s", "--agent", "bot", "--metadata", '{"page": 2}').code == 0
    claim = cli("export", "--claims", "--json").json[0]
    assert (claim["agent"], claim["metadata"]) == ("bot", {"page": 2})


def test_deny_stores_summary(cli):
    cli("deny", "e", "k", "v", "--source", "s", "--summary", "It is not v.")
    assert cli("why", "e", "k", "--json").json["denials"][0]["summary"] == "It is not v."


def test_review_skips_offset_results(cli):
    for entity in "ab":
        for source in "xy":
            cli("write", entity, "k", source, "--source", source)
    queue = cli("review", "--json").json
    assert len(queue) == 2
    assert cli("review", "--offset", "1", "--json").json == queue[1:]

"""Test that only a custom model's declared capabilities, not its method names, change how it is called."""

import pytest

from beliefkit import Store
from beliefkit.models.protocol import Reply
from beliefkit.soba import run_suite


class CustomModel:
    def __init__(self):
        self.prompts = []

    def ask(self, prompt):
        self.prompts.append(prompt)
        return Reply('{"choice": "A", "facts": []}')

    def score(self, choices):
        raise AssertionError

    def ask_many(self, questions, workers):
        raise AssertionError

    def describe(self):
        return "A judge of essays"


class LocalCustomModel(CustomModel):
    runs_locally = True


@pytest.mark.parametrize(("model_class", "is_local"), [(CustomModel, False), (LocalCustomModel, True)])
def test_every_model_gets_a_schema_and_only_local_model_gets_max_tokens(model_class, is_local):
    model = model_class()
    with Store(":memory:", arbiter=model) as store:
        store.write("launch", "day", "Monday", source="calendar")
        store.write("launch", "day", "Friday", source="email")
        assert model.prompts
        store.remember("I live in Leeds.", source="chat", model=model)
    assert {(prompt.prefill, bool(prompt.schema), bool(prompt.max_tokens)) for prompt in model.prompts} == {
        ("", True, is_local)
    }


def test_run_ignores_unrelated_methods_with_protocol_names(tmp_path):
    model = CustomModel()
    assert run_suite(model, tmp_path, n_facts=2).unfinished is None
    assert len(model.prompts) == 2

"""Namespace settings. They are stored in the database, so all commands and servers share them."""

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.jobs.evaluation import reopen_facts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.policies.registry import get_policy
from beliefkit.memory.repository.namespace import NamespaceSession, save_setting
from beliefkit.memory.repository.step_queue import enqueue_steps, load_all_fact_names

Config = dict[str, str | None]

DEFAULT_CONFIG: Config = {"policy": "evidence", "arbiter": None, "embedding-model": None, "text-models": None}
_UNSET_VALUES = ("none", "off")


def check_setting_name(name: object) -> str:
    normalized_name = check_name("setting", name).lower().replace("_", "-")
    if normalized_name not in DEFAULT_CONFIG:
        raise InvalidInput(
            f"There is no setting {quote_value(name)}. Choose one of: {', '.join(DEFAULT_CONFIG)}."
        )
    return normalized_name


def check_setting_value(name: str, value: object) -> str | None:
    """Return the value to store, or None for the default. For a model, never store a URL or an API key."""
    choice = check_name(name, value)
    if choice.lower() in _UNSET_VALUES:
        return None
    if name == "policy":
        get_policy(choice)
        return choice
    if name == "text-models":
        if choice.lower() != "local":
            raise InvalidInput(f"The setting text-models must be local or none, not {quote_value(choice)}.")
        return "local"
    prefixes = (
        ("hf/", "openai/", "sentence-transformers/") if name == "embedding-model" else ("hf/", "openai/")
    )
    if not choice.startswith(prefixes) or choice in prefixes:
        raise InvalidInput(
            f"{quote_value(choice)} names no model. Write hf/REPO_OR_PATH, openai/NAME or none."
        )
    return choice


def save_config(namespace: NamespaceSession, name: str, choice: str | None) -> bool:
    """Save a setting, and return whether it queued facts that the caller's job must reevaluate."""
    if (choice or DEFAULT_CONFIG[name]) == (DEFAULT_CONFIG | namespace.config)[name]:
        return False
    save_setting(namespace, name, choice)
    return name == "policy" and bool(enqueue_steps(namespace, reopen_facts, load_all_fact_names(namespace)))


def change_config(job: Job, name: str, choice: str | None) -> None:
    job.acquire_lock()
    if save_config(job.namespace, name, choice):
        job.begin("config", "kept")
        job.finish()

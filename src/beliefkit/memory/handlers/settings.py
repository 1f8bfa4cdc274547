"""Handlers that read or change schemas, names, trust, owners and the policy."""

from functools import partial

from beliefkit.api.requests.base import get_arguments
from beliefkit.api.requests.settings import (
    ConfigRequest,
    ConstraintRequest,
    MatchRequest,
    MergeRequest,
    OwnerRequest,
    ReconcileRequest,
    SchemaRequest,
    SeparateRequest,
    TrustRequest,
    UnmergeRequest,
)
from beliefkit.api.results import (
    Belief,
    Constraint,
    Match,
    Merged,
    Owner,
    OwnerPreview,
    Reconciliation,
    Schema,
    SourceRecord,
    Suggestion,
)
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.dependencies import declarations
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.jobs.runner import run_reconcile, simulate_job
from beliefkit.memory.reads.decided_matches import list_decided_matches
from beliefkit.memory.repository.agents import list_agent_sources
from beliefkit.memory.repository.keys import load_schemas, with_learned_half_life
from beliefkit.memory.repository.owners import list_owners
from beliefkit.memory.repository.sources import load_source_records
from beliefkit.memory.writes.config import (
    DEFAULT_CONFIG,
    Config,
    change_config,
    check_setting_name,
    check_setting_value,
)
from beliefkit.memory.writes.owner import set_owner

logger = get_caller_logger(__name__)


@register_handler
def handle_schema(context: StoreContext, request: SchemaRequest) -> Schema | list[Suggestion]:
    from beliefkit.memory.core.schema_changes import validate_schema_options
    from beliefkit.memory.reads.suggestions import suggest_schemas
    from beliefkit.memory.writes.schema import apply_suggestions, change_schema

    key, suggest = validation.check_optional_name("key", request.key), request.suggest
    options = get_arguments(request, exclude=("key", "suggest", "apply"))
    for name, option in options.items():
        if isinstance(option, str) and len(option) > limits.VALUE_BYTES:
            raise InvalidInput(Message(Parameter(name), f" has over {limits.VALUE_BYTES:,} characters."))
    changes = validate_schema_options(key, options, suggest=suggest, apply=request.apply)
    if request.apply or (changes and key):
        with context.transactions.open_job(create=not suggest) as job:
            key = key and job.namespace.resolve_name(KEY, key)
            if suggest or key is None:
                return apply_suggestions(job, suggest_schemas(job.namespace, key))
            return with_learned_half_life(job.namespace, change_schema(job, key, changes))
    with context.transactions("read", scopes=None if suggest else ()) as namespace:
        key = key and namespace.resolve_name(KEY, key)
        if suggest or key is None:
            return suggest_schemas(namespace, key)
        return with_learned_half_life(namespace, load_schemas(namespace).get(key, Schema(key=key)))


@register_handler
def handle_constraint(context: StoreContext, request: ConstraintRequest) -> list[Constraint]:
    if not (request.forbid or request.path or request.clear):
        name = validation.check_optional_name("constraint's name", request.name)
        with context.transactions("read", scopes=()) as namespace:
            return declarations.list_constraints(namespace, name)
    if request.clear and (request.forbid or request.path):
        raise InvalidInput(Message("Specify conditions or ", Parameter("clear", True), ", but not both."))
    name = validation.check_name("constraint's name", request.name)
    rule = None if request.clear else declarations.check_constraint(name, request.forbid, request.path)
    with context.transactions("alone", create=not request.clear) as namespace:
        if rule is None:
            declarations.remove_constraint(namespace, name)
        else:
            declarations.save_constraint(namespace, rule)
            if warning := declarations.describe_unknown_keys(namespace, rule):
                logger.warning("%s", warning)
        return declarations.list_constraints(namespace)


@register_handler
def handle_merge(context: StoreContext, request: MergeRequest) -> Merged:
    from beliefkit.memory.writes.merge import merge_pair

    target = validation.check_name("name to keep", request.a)
    alias = validation.check_name("name to merge", request.b)
    with context.transactions.open_job(create=False) as job:
        return merge_pair(job, target, alias, keys=request.key)


@register_handler
def handle_unmerge(context: StoreContext, request: UnmergeRequest) -> Merged:
    from beliefkit.memory.writes.merge import unmerge_name

    alias = validation.check_name("name to unmerge", request.b)
    with context.transactions.open_job(create=False) as job:
        return unmerge_name(job, alias, keys=request.key)


@register_handler
def handle_match(context: StoreContext, request: MatchRequest) -> list[Match]:
    if request.decided:
        if request.apply:
            raise InvalidInput(
                Message(
                    "Specify ",
                    Parameter("decided", True),
                    " or ",
                    Parameter("apply", True),
                    ", but not both.",
                )
            )
        with context.transactions("read", scopes=()) as namespace:
            return list_decided_matches(namespace, KEY if request.keys else ENTITY)
    from beliefkit.memory.writes.match import match_names

    return match_names(
        context.transactions, context.transactions.open_job, keys=request.keys, apply=request.apply
    )


@register_handler
def handle_config(context: StoreContext, request: ConfigRequest) -> Config:
    name = None if request.name is None and request.value is None else check_setting_name(request.name)
    if name and request.value is not None:
        new_value = check_setting_value(name, request.value)
        if name == "text-models" and new_value:
            # Download the models now, so that a failure leaves the setting unchanged.
            context.models.load_text_models()
        with context.transactions.open_job() as job:
            change_config(job, name, new_value)
            config = job.namespace.config
    else:
        config = context.load_config()
    return {setting: value for setting, value in (DEFAULT_CONFIG | config).items() if name in (None, setting)}


@register_handler
def handle_trust(context: StoreContext, request: TrustRequest) -> list[SourceRecord]:
    key = validation.check_optional_name("key", request.key)
    copies = validation.check_optional_name("original", request.copies)
    agent = validation.check_optional_name("agent", request.agent)
    if request.reliability is None and copies is None and not request.clear:
        return _list_source_records(context, request.source, key, agent)
    if agent is not None:
        raise InvalidInput(
            Message(
                Parameter("agent"), " only filters the list of sources. Omit it to change a source's trust."
            )
        )
    from beliefkit.memory.writes.trust import change_trust

    if request.reliability is not None and request.clear:
        raise InvalidInput(Message("Specify a reliability or ", Parameter("clear", True), ", but not both."))
    source = validation.check_name("source", request.source)
    reliability = None if request.reliability is None else validation.check_reliability(request.reliability)
    apply_change = partial(
        change_trust, source=source, trust=reliability, key=key, copies=copies, clear=request.clear
    )
    if request.dry_run:
        return simulate_job(context.transactions, apply_change)
    with context.transactions.open_job(create=not request.clear) as job:
        return apply_change(job)


@register_handler
def handle_owner(context: StoreContext, request: OwnerRequest) -> list[OwnerPreview | Owner]:
    entity = validation.check_optional_name("entity", request.entity)
    key = validation.check_optional_name("key", request.key)
    if request.source is None and not (request.clear or entity or key):
        with context.transactions("read", scopes=()) as namespace:
            return [*list_owners(namespace)]
    source = validation.check_name("source", request.source)
    change_owner = partial(set_owner, source=source, entity=entity, key=key, clear=request.clear)
    if request.dry_run:
        return [simulate_job(context.transactions, change_owner)]
    with context.transactions.open_job(create=not request.clear) as job:
        if warning := change_owner(job).warning:
            logger.warning("%s", warning)
        return [*list_owners(job.namespace)]


@register_handler
def handle_reconcile(context: StoreContext, request: ReconcileRequest) -> Reconciliation:
    with context.transactions.open_job(create=False, resume_cause="reconcile") as job:
        result = run_reconcile(job, copies=request.copies)
    context.detect_rivals(max_batches=None)
    return result


@register_handler
def handle_separate(context: StoreContext, request: SeparateRequest) -> list[Belief]:
    from beliefkit.memory.notes.rulings import separate_notes

    entity = validation.check_name("entity", request.entity)
    notes = validation.check_text("note", request.a), validation.check_text("note", request.b)
    for note in notes:
        validation.check_value(note, "note")
    with context.transactions("namespace", create=False, scopes=[(entity, None)]) as namespace:
        return separate_notes(namespace, entity, notes, clear=request.clear)


def _list_source_records(
    context: StoreContext, source: str | None, key: str | None, agent: str | None
) -> list[SourceRecord]:
    with context.transactions("read") as namespace:
        key = key and namespace.resolve_name(KEY, key)
        source_ids = None
        if source is not None:
            source_ids = [namespace.find_source_id(validation.check_name("source", source)) or 0]
        records = load_source_records(namespace, source_ids, key)
        listed_ids = records.keys() if agent is None else set(list_agent_sources(namespace, agent))
        return [record for id, record in records.items() if id in listed_ids]

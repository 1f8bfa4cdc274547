"""Restore the settings and beliefs in an export."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from pydantic_core import from_json

from beliefkit.api.results import Belief, Verdict
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, get_message
from beliefkit.common.strict_json import parse_json
from beliefkit.common.time_parser import format_time
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.schema import validate_schema
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.validation import check_name, check_optional_name, check_reliability, check_time
from beliefkit.memory.core.values import encode_json, normalize_value, parse_stored_value
from beliefkit.memory.db.database import Database
from beliefkit.memory.db.sqlite import MEMORY_LOCATION
from beliefkit.memory.dependencies.declarations import check_constraint, save_constraint
from beliefkit.memory.exporters.claim_format import Setting
from beliefkit.memory.iranti.agents import register_agent
from beliefkit.memory.iranti.links import Link, add_link
from beliefkit.memory.repository.claims import StoredClaim, load_active_claims
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.journal import log_action, log_trust_change
from beliefkit.memory.repository.namespace import NamespaceSession, open_namespace
from beliefkit.memory.repository.owners import save_owner
from beliefkit.memory.repository.rejected_matches import insert_rejected_matches
from beliefkit.memory.repository.sources import save_trust
from beliefkit.memory.repository.verdicts import (
    BeliefRow,
    BeliefUpdate,
    classify_dispute,
    encode_credits,
    load_latest_verdict,
    parse_observed_at,
    save_beliefs,
)
from beliefkit.memory.writes.config import check_setting_name, check_setting_value, save_config
from beliefkit.memory.writes.merge import save_merges
from beliefkit.memory.writes.schema import save_schema
from beliefkit.memory.writes.trust import declare_copy


def apply_settings(namespace: NamespaceSession, settings: Iterable[Setting]) -> None:
    for setting in settings:
        try:
            _apply_setting(namespace, setting)
        except InvalidInput as error:
            name = quote_value(setting.key or setting.source)
            raise InvalidInput(
                Message(f"The file's {setting.kind} row for {name} was refused: ", get_message(error))
            ) from error


def validate_settings(settings: Sequence[Setting], now: int) -> None:
    """Raise the errors that `apply_settings` would, by applying `settings` to a temporary database."""
    if settings:
        with (
            closing(Database(MEMORY_LOCATION, timeout=0)) as database,
            database.transaction(write=True) as tx,
        ):
            apply_settings(open_namespace(tx, "default", now, None, create=True), settings)


def _apply_setting(namespace: NamespaceSession, setting: Setting) -> None:
    kind, entity, key, value, source, metadata, recorded_at = setting
    if kind == "config":
        name = check_setting_name(key)
        save_config(namespace, name, check_setting_value(name, value))
    elif kind == "schema":
        save_schema(namespace, validate_schema(check_name("key", key), value))
    elif kind == "constraint":
        fields = value if isinstance(value, dict) else {}
        save_constraint(namespace, check_constraint(key, fields.get("forbid", ()), fields.get("path", ())))
    elif kind == "trust":
        trust_arguments = (
            check_name("source", source),
            check_reliability(value),
            check_optional_name("key", key),
        )
        save_trust(namespace, *trust_arguments)
        log_trust_change(namespace, *trust_arguments)
    elif kind == "owner":
        scope = check_optional_name("entity", entity), check_optional_name("key", key)
        save_owner(namespace, owner := check_name("source", source), *scope)
        log_action(namespace, "owner", "set", source=owner, entity=scope[0], key=scope[1])
    elif kind == "merge":
        pair = check_name("name to keep", value), check_name("merged name", entity or key)
        save_merges(namespace, KEY if entity is None else ENTITY, [pair])
    elif kind == "refusal":
        pair = check_name("refused name", entity or key), check_name("refused name", value)
        insert_rejected_matches(namespace, KEY if entity is None else ENTITY, [pair])
    elif kind == "copies":
        names = check_name("source", source), check_name("original", value)
        declare_copy(namespace, *names, scope_key := check_optional_name("key", key))
        log_action(namespace, "trust", "copies", source=names[0], original=names[1], key=scope_key)
    elif kind == "link":
        properties = parse_json(metadata) if isinstance(metadata, str) else metadata
        add_link(namespace, Link(entity, key, value, source, properties))
    elif kind == "agent":
        register_agent(namespace, key, value, check_time("recorded_at", recorded_at, namespace.now))


def restore_beliefs(namespace: NamespaceSession, fact_ids: Sequence[int]) -> set[int]:
    """Restore each fact's exported belief, including tie-breaks and arbiter decisions.

    Skips a fact whose last verdict does not match its standing claims, as after an edit of the file. Returns
    the ids of the restored facts.
    """
    loader, changes = FactLoader(namespace), []
    for fact in loader.load_facts(fact_ids):
        verdict = load_latest_verdict(namespace, fact.id)
        basis = _find_basis_claim(loader, fact, verdict) if verdict and verdict.belief else None
        if not (verdict and verdict.belief and basis and _is_belief_consistent(verdict.belief, fact, basis)):
            continue
        belief = verdict.belief.model_dump(
            mode="json", exclude={"replaced_by"} if verdict.belief.denials else {"denials", "replaced_by"}
        )
        observed_at = verdict.belief.observed_at
        belief["observed_at"] = format_time(observed_at) if observed_at else to_iso_string(basis.observed_at)
        weight = verdict.weights[0].weight
        row = BeliefRow(
            fact.id,
            basis.id,
            encode_json(belief),
            weight,
            classify_dispute(belief),
            encode_credits({}),
            parse_observed_at(belief),
        )
        changes.append(BeliefUpdate(fact, row, belief))
    save_beliefs(namespace, changes)
    return {change.fact.id for change in changes}


def _is_belief_consistent(belief: Belief, fact: FactState, basis: StoredClaim) -> bool:
    """Return False if an edit of the file changed a name or a field that `belief` takes from its claims."""
    claims = [basis, *fact.claims]
    return (
        (belief.entity, belief.key, belief.confidence) == (fact.entity, fact.key, basis.confidence)
        and belief.summary in [None, *(claim.summary for claim in claims)]
        and belief.metadata in [{}, *(from_json(claim.metadata) for claim in claims if claim.metadata)]
    )


def _find_basis_claim(loader: FactLoader, fact: FactState, verdict: Verdict) -> StoredClaim | None:
    """Return the claim behind the verdict's belief, or None if it did not weigh the standing claims."""
    assert verdict.belief is not None
    comparison = fact.schema.comparator
    standing = loader.index_standing_claims(fact)
    weighed_votes = {
        (vote.source, normalize_value(value_weight.value if vote.value is None else vote.value, comparison))
        for value_weight in verdict.weights
        for vote in value_weight.votes
    }
    ruling = fact.ruling
    denied_tokens = {
        parse_stored_value(claim.value, comparison).token for claim in loader.collect_denials(fact)
    }
    counted_votes = {
        vote_key for vote_key in standing if vote_key in weighed_votes or vote_key[1] not in denied_tokens
    }
    if (
        not verdict.weights
        or weighed_votes != counted_votes
        or (verdict.decided_by == "person") != bool(ruling)
    ):
        return None
    winning_token = normalize_value(verdict.weights[0].value, comparison)
    basis = verdict.belief.source, verdict.belief.confidence
    basis_claim = next(
        (claim for (source, _), claim in standing.items() if (source, claim.confidence) == basis), None
    )
    if fact.schema.many:
        return ruling or basis_claim
    if ruling:
        return ruling if parse_stored_value(ruling.value, comparison).token == winning_token else None
    supporting_sources = {vote.source for vote in verdict.weights[0].votes}
    # A believed list may combine several claims, so that no source claimed exactly that list.
    if verdict.belief.source in supporting_sources or (
        isinstance(comparison, ListComparator) and not supporting_sources
    ):
        return basis_claim
    # Under an order-dependent policy, the basis can be a claim that its source has since replaced.
    expected = (
        loader.namespace.find_source_id(verdict.belief.source),
        winning_token,
        verdict.belief.confidence,
    )
    candidates = load_active_claims(loader.namespace.tx, [fact.id])[fact.id]
    return next(
        (
            claim
            for claim in candidates
            if (claim.source_id, parse_stored_value(claim.value, comparison).token, claim.confidence)
            == expected
        ),
        None,
    )

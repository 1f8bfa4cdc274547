"""Evidence versions, which let a ruling state the evidence that its author saw.

The version changes with each ruling, and when a source makes or retracts a new claim. It excludes weights,
plain repeats and silenced sources, because otherwise a busy agent could block rulings indefinitely.
"""

import re
from hashlib import blake2b

from beliefkit.common.errors import EvidenceChanged, InvalidInput, quote_names, quote_value
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.values import encode_json, parse_stored_value
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.facts import FactLoader, FactState

# The "v" prefix prevents a spreadsheet from parsing the version as a number or a date.
_VERSION_PATTERN = re.compile(r"v([0-9]{1,19})-[0-9a-f]{12}")


def compute_evidence_version(loader: FactLoader, fact: FactState) -> str:
    """Combine the latest update's claim id, which identifies later claims, with a hash of the evidence."""
    entries = sorted(
        (
            claim.last_update_id,
            parse_stored_value(claim.value, fact.schema.comparator).token,
            claim.confidence,
            claim.summary,
            claim.valid_until,
        )
        for claim in _list_unsilenced_claims(loader, fact)
    )
    digest = blake2b(encode_json(entries).encode(), digest_size=6).hexdigest()
    return f"v{entries[-1][0] if entries else 0}-{digest}"


def describe_evidence_change(loader: FactLoader, fact: FactState, version: object) -> str | None:
    """Describe the changes to the evidence since `version`, or return None if there are none."""
    if not isinstance(version, str) or not (match := _VERSION_PATTERN.fullmatch(version.strip().lower())):
        raise InvalidInput(
            f"{quote_value(version)} is not a version of the evidence. Specify the complete version that "
            "why or review returns."
        )
    if match[0] == compute_evidence_version(loader, fact):
        return None
    events, source_names = [], set()
    for claim in _list_unsilenced_claims(loader, fact):
        if claim.last_update_id > int(match[1]):
            name = loader.sources[claim.source_id].name
            if claim.kind == RULING:
                events.append(
                    f"{quote_value(name)} ruled for "
                    f"{parse_stored_value(claim.value, fact.schema.comparator).label}"
                )
            else:
                source_names.add(name)
    if source_names:
        events.append(f"{quote_names(sorted(source_names))} said something new")
    return ", and ".join(events) or "a claim or ruling was changed or withdrawn"


def require_evidence_version(loader: FactLoader, fact: FactState, version: str | None) -> None:
    """Raise `EvidenceChanged` if `version` is outdated. The caller must hold the fact's lock."""
    if version is not None and (change := describe_evidence_change(loader, fact, version)):
        raise EvidenceChanged(
            f"Since you saw {quote_value(fact.key)} of {quote_value(fact.entity)}, {change}. The request "
            "was not recorded: review the evidence again."
        )


def _list_unsilenced_claims(loader: FactLoader, fact: FactState) -> list[StoredClaim]:
    return [claim for claim in fact.claims if not loader.is_silenced(fact, claim)]

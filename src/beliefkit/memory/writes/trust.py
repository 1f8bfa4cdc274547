"""User settings for a source: its fixed reliability and the sources that it copies."""

from beliefkit.api.results import SourceRecord
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core.copies import CopyDeclaration
from beliefkit.memory.core.enums import KEY
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository.copies import save_copy_declarations
from beliefkit.memory.repository.diagnostics import describe_unknown_key, describe_unknown_source
from beliefkit.memory.repository.journal import log_action, log_trust_change
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.sources import load_key_trust, load_source_records, save_trust

logger = get_caller_logger(__name__)


def declare_copy(namespace: NamespaceSession, source: str, original: str, key: str | None) -> None:
    declaration = CopyDeclaration(fold_case(source), fold_case(original), key)
    if declaration.source == declaration.original:
        raise InvalidInput(f"{quote_value(source)} cannot copy itself. Specify the source that it copies.")
    namespace.ensure_source(source)
    namespace.ensure_source(original)
    save_copy_declarations(namespace, [*namespace.copy_declarations, declaration])


def change_trust(
    job: Job,
    source: str,
    trust: float | None,
    key: str | None,
    copies: str | None,
    *,
    clear: bool,
) -> list[SourceRecord]:
    """Set or clear a source's settings, and reevaluate the facts.

    With `clear` and no `copies`, remove both the fixed reliability and the copy declarations.
    """
    namespace = job.namespace
    key = key and namespace.resolve_name(KEY, key)
    warnings = (
        describe_unknown_source(namespace, source),
        copies and describe_unknown_source(namespace, copies),
        key and describe_unknown_key(namespace, key),
    )
    warning = " ".join(filter(None, warnings))
    if clear and namespace.find_source_id(source) is None:
        logger.warning("%s", warning)
        return []
    job.acquire_lock()
    source_id = namespace.ensure_source(source)

    def read_settings() -> object:
        (record,) = load_source_records(namespace, [source_id], key).values()
        trust_by_key = load_key_trust(namespace, source_id)
        return record.reliability if record.fixed else None, trust_by_key, namespace.copy_declarations

    previous_settings = read_settings()
    if trust is not None or (clear and copies is None):
        save_trust(namespace, source, trust, key)
    if clear:
        save_copy_declarations(
            namespace,
            [
                entry
                for entry in namespace.copy_declarations
                if not _is_matching_declaration(entry, source, copies, key)
            ],
        )
    elif copies is not None:
        declare_copy(namespace, source, copies, key)
    changed_count = 0
    if read_settings() != previous_settings:
        if trust is not None:
            log_trust_change(namespace, source, trust, key)
        if clear or copies is not None:
            log_action(
                namespace, "trust", "cleared" if clear else "copies", source=source, original=copies, key=key
            )
        job.begin("trust")
        changed_count = job.finish().reconciliation.changed
    (record,) = load_source_records(namespace, [source_id]).values()
    return [record.model_copy(update={"changed": changed_count, "warning": warning or None})]


def _is_matching_declaration(
    declaration: CopyDeclaration, source: str, other: str | None, key: str | None
) -> bool:
    """Return whether `declaration` is by `source` or, given `other`, links the two sources."""
    if declaration.key != key:
        return False
    if other is None:
        return declaration.source == fold_case(source)
    return {declaration.source, declaration.original} == {fold_case(source), fold_case(other)}

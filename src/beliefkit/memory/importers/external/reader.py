"""Parse another product's file into claims, partitioned by namespace."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.strict_json import parse_json
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.validation import NewClaim, check_name
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.importers.external.mcp_memory import read_mcp_memory
from beliefkit.memory.importers.external.mem0 import read_mem0
from beliefkit.memory.importers.external.saved_memories import ClaimCollector, MemoryOwner, add_error_location
from beliefkit.memory.importers.options import ImportOptions
from beliefkit.memory.importers.saved_options import format_options
from beliefkit.tables import TableInput, read_text

_READERS: dict[str, Callable[[ClaimCollector, Iterator[tuple[str, object]]], None]] = {
    "mem0": read_mem0,
    "mcp-memory": read_mcp_memory,
}
_SUPPORTED_OPTIONS = {"source", "confidence", "observed_at", "encoding"}


class Partition(NamedTuple):
    """A file's claims for one namespace."""

    claims: list[NewClaim]
    digest: str
    """Digest of these claims only, so that importing a later file skips the unchanged users."""


class ParsedFile(NamedTuple):
    name: str
    partitions: dict[str, Partition]
    warnings: list[str]


def read_external_file(
    data: TableInput, format: str, option_values: Mapping[str, Any], namespace: str, now: int
) -> ParsedFile:
    """Parse a file, or an object from the product's library. `option_values` are `ImportOptions` fields."""
    if format not in _READERS:
        raise InvalidInput(
            f"There is no format {quote_value(format)}. Specify {' or '.join(_READERS)}, or none."
        )
    if unsupported_options := {
        name: value for name, value in option_values.items() if name not in _SUPPORTED_OPTIONS
    }:
        raise InvalidInput(
            Message(
                "A file imported with ",
                Parameter("format"),
                " is read without table options. Omit ",
                format_options(unsupported_options),
                ".",
            )
        )
    collector = ClaimCollector(ImportOptions(**option_values), now)
    if isinstance(data, Mapping | list):
        name, documents = "The data", _iter_items("The data", data)
    else:
        name, text, collector.warnings = read_text(data, collector.options.encoding)
        # The reference server skips a damaged line and keeps running, so a file in use may have one.
        is_server_file = format == "mcp-memory" and re.search(r'(?m)^\{"type":.*\}\r?$', text)
        documents = (
            _iter_valid_lines(name, text, collector.warnings)
            if is_server_file
            else _iter_documents(name, text)
        )
    _READERS[format](collector, documents)
    if collector.blank_count:
        collector.warnings.append(f"Skipped {format_count(collector.blank_count, 'blank sentence')}.")
    if not collector.claims:
        raise InvalidInput(f"{name} contains no memories. Check the file, and how it was exported.")
    partitions = {}
    for target_namespace, claims in _group_by_namespace(name, collector.claims, namespace).items():
        # A slightly future time was clamped to `now`. Exclude it, so that the digest is reproducible.
        hashed_claims = [
            claim._replace(observed_at=None) if claim.observed_at == now else claim for claim in claims
        ]
        partitions[target_namespace] = Partition(
            _extend_note_expiry(claims), sha256(encode_json([format, hashed_claims]).encode()).hexdigest()
        )
    return ParsedFile(name, partitions, collector.warnings)


def _iter_documents(name: str, text: str) -> Iterator[tuple[str, object]]:
    """Yield one document per line if the first line is complete JSON. Otherwise parse the whole text."""
    is_json_lines, text = False, text.replace("\r\n", "\n").replace("\r", "\n")
    with suppress(InvalidInput):
        first_line, _, remaining_text = text.strip().partition("\n")
        is_json_lines = bool(remaining_text) and parse_json(first_line) is not None
    chunks = (
        enumerate((line[0] for line in re.finditer(r"(?m)^.*", text)), 1) if is_json_lines else [(0, text)]
    )
    for line_number, chunk in chunks:
        if chunk.strip():
            with add_error_location(location := f"{name}, line {line_number}" if line_number else name):
                document = parse_json(chunk)
            yield from _iter_items(location, document)


def _iter_valid_lines(name: str, text: str, warnings: list[str]) -> Iterator[tuple[str, object]]:
    """Yield the document on each line. Append one warning for the lines that are not valid JSON."""
    invalid_lines = []
    for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            document = parse_json(line) if line.strip() else []
        except InvalidInput:
            invalid_lines.append(line_number)
        else:
            yield from _iter_items(f"{name}, line {line_number}", document)
    if invalid_lines:
        warnings.append(
            f"Skipped {format_count(len(invalid_lines), 'line')} of invalid JSON in {name}, starting with "
            f"line {invalid_lines[0]}."
        )


def _iter_items(location: str, document: object) -> Iterator[tuple[str, object]]:
    if isinstance(document, list):
        yield from ((f"{location}, item {number}", item) for number, item in enumerate(document, 1))
    else:
        yield location, document


def _group_by_namespace(
    name: str, claims: Mapping[MemoryOwner | None, list[NewClaim]], namespace: str
) -> dict[str, list[NewClaim]]:
    """Map each owner's claims to a separate namespace, sorted by namespace name."""
    if len(claims) > limits.IMPORT_USERS:
        raise InvalidInput(f"{name} has over {limits.IMPORT_USERS:,} users. Split it into smaller files.")
    prefix = "" if namespace == "default" else namespace if namespace.endswith("/") else None
    if prefix is None and len(claims) > 1:
        raise InvalidInput(
            Message(
                f"{name} contains the memories of {format_count(len(claims), 'user')} "
                f"({quote_names([owner.id for owner in claims if owner])}), and one namespace would mix "
                "them. To use one namespace per user, omit ",
                Parameter("namespace"),
                f", or end it with a slash: {quote_value(namespace + '/')}.",
            )
        )
    claims_by_namespace: dict[str, list[NewClaim]] = {}
    for owner, owner_claims in claims.items():
        target_namespace = namespace
        if owner and prefix is not None:
            target_namespace = prefix + (owner.id if owner.kind == "user" else "/".join(owner))
        if (
            claims_by_namespace.setdefault(check_name("namespace", target_namespace), owner_claims)
            is not owner_claims
        ):
            raise InvalidInput(
                f"{name} has two users for the namespace {quote_value(target_namespace)}. Change the id of "
                "one."
            )
    return dict(sorted(claims_by_namespace.items()))


def _extend_note_expiry(claims: list[NewClaim]) -> list[NewClaim]:
    """Give duplicate notes their latest `valid_until`, since they are stored as one note."""
    expiry_by_note: dict[tuple[str, ...], int | None] = {}
    for claim in claims:
        expiry = expiry_by_note.setdefault(claim[:3], claim.valid_until)
        expiry_by_note[claim[:3]] = (
            None if expiry is None or claim.valid_until is None else max(expiry, claim.valid_until)
        )
    return [
        claim._replace(valid_until=expiry_by_note[claim[:3]]) if is_note(claim.key) else claim
        for claim in claims
    ]

"""List a namespace's imports."""

from beliefkit.api.results import Import
from beliefkit.memory.core.timestamps import to_iso_string, to_optional_iso_string
from beliefkit.memory.repository.imports import load_import_records
from beliefkit.memory.repository.namespace import NamespaceSession


def list_imports(namespace: NamespaceSession) -> list[Import]:
    return [
        Import.model_validate(
            record._asdict()
            | {"imported_at": to_iso_string(record.at), "undone_at": to_optional_iso_string(record.undone_at)}
        )
        for record in load_import_records(namespace)
    ]

"""Count the disputes between wide tables that `schema --suggest --apply` removes.

Usage: python benchmarks/suggested_schemas.py ENTITY_COLUMN TABLE.csv...

Each table is a source, and rows without an entity are skipped. Values that become equal although their
letters or digits differ are listed for review, unless they are quantities.
"""

import csv
import sys
import unicodedata
from pathlib import Path
from tempfile import TemporaryDirectory

from beliefkit import Store


def import_table(store: Store, path: Path, entity_column: str) -> None:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with TemporaryDirectory() as temporary_directory:
        with (filtered_path := Path(temporary_directory, path.name)).open(
            "w", encoding="utf-8", newline=""
        ) as file:
            csv.writer(file).writerows(
                [header, *(row for row in rows if row[header.index(entity_column)].strip())]
            )
        store.import_claims(filtered_path, wide=True, entity_column=entity_column, source=path.stem)


def normalize_alphanumeric(value: object) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", str(value)).casefold()))


def main(entity_column: str, paths: list[Path]) -> None:
    with Store(":memory:") as store:
        for path in paths:
            import_table(store, path, entity_column)
        initial_disputes = store.review(disputed=True)
        suggestions = store.schema(suggest=True, apply=True)
        remaining_disputes = {count.key: count.facts for count in store.review_counts(disputed=True)}
        print("| Key | Schema | Disputes | Foretold | Left |\n|---|---|--:|--:|--:|")
        for suggestion in suggestions:
            fields = suggestion.model_dump(
                exclude_defaults=True, exclude={"key", "disputes", "removed", "warning"}
            )
            counts = (
                suggestion.disputes,
                suggestion.disputes - suggestion.removed,
                remaining_disputes.get(suggestion.key, 0),
            )
            print(f"| {suggestion.key} | {fields} | {' | '.join(map(str, counts))} |")
        print(f"| **All** | | {len(initial_disputes)} | | {sum(remaining_disputes.values())} |\n")

        keys, merged_values = {suggestion.key for suggestion in suggestions if not suggestion.quantity}, []
        for belief in (belief for belief in initial_disputes if belief.key in keys):
            for candidate in store.why(belief.entity, belief.key).values:
                if len({normalize_alphanumeric(support.value) for support in candidate.sources}) > 1:
                    merged_values.append(
                        f"{belief.entity} {belief.key}: {[b.value for b in candidate.sources]}"
                    )
        print(
            f"Made equal, though their letters or digits differ: {len(merged_values)}",
            *merged_values,
            sep="\n",
        )


if __name__ == "__main__":
    main(sys.argv[1], list(map(Path, sys.argv[2:]))) if len(sys.argv) > 2 else sys.exit(__doc__)

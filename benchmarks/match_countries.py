"""Count the names of one country that `match --apply` merges, in lists imported without ISO codes.

Usage: python benchmarks/match_countries.py FILE...

Each CSV file is one source, and has the columns `name` and `iso3`.
"""

import csv
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from beliefkit import Store


def import_without_codes(store: Store, path: Path) -> dict[str, str]:
    """Import `path` without its ISO columns, and return the ISO code of each name."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["name"].strip()]
    with TemporaryDirectory() as temporary_directory:
        with (stripped_path := Path(temporary_directory, path.name)).open(
            "w", encoding="utf-8", newline=""
        ) as file:
            columns = [column for column in rows[0] if not column.startswith("iso")]
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
        store.import_claims(stripped_path, wide=True, entity_column="name", source=path.stem)
    return {row["name"].strip(): row["iso3"] for row in rows}


def list_pairs_within_groups(groups: dict[str, str]) -> set[tuple[str, str]]:
    members = defaultdict(list)
    for name in sorted(groups):
        members[groups[name]].append(name)
    return {pair for names in members.values() for pair in combinations(names, 2)}


def main(paths: list[Path]) -> None:
    with Store(":memory:") as store:
        codes = {name: code for path in paths for name, code in import_without_codes(store, path).items()}
        store.match(apply=True)
        canonical_names = {
            name: next((belief.entity for belief in store.read_all(name)), name) for name in codes
        }
    expected_pairs, merged_pairs = list_pairs_within_groups(codes), list_pairs_within_groups(canonical_names)
    correct_count = len(expected_pairs & merged_pairs)
    print(
        f"Joined {correct_count} of the {len(expected_pairs)} pairs of names that share a code "
        f"({correct_count / len(expected_pairs):.1%})."
    )
    print("Missed:", sorted(expected_pairs - merged_pairs))
    print(f"Joined {len(merged_pairs - expected_pairs)} that do not:", sorted(merged_pairs - expected_pairs))


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:]))) if len(sys.argv) > 2 else sys.exit(__doc__)

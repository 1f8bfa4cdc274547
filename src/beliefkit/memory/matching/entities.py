"""Match a store's entities, by passing their profiles to `link_records` as columns."""

from collections import Counter
from collections.abc import Collection, Sequence

from beliefkit.memory.matching.comparison import MAX_COMPARED_COLUMNS
from beliefkit.memory.matching.linkage import link_records
from beliefkit.memory.matching.profiles import Pair, Profile, encode_origins
from beliefkit.memory.matching.records import CheckedPairs, RecordColumn, Records
from beliefkit.tables.columns import encode_keys


def match_entities(
    profiles: Sequence[Profile],
    rejected_pairs: Collection[tuple[int, int]] = (),
    item_indexes: Sequence[int] = (),
) -> list[Pair]:
    """Return the probable entity matches, with the lower index first, except `rejected_pairs`."""
    records = _build_records(profiles)._replace(item_indexes=item_indexes)
    linkage = link_records(records, CheckedPairs(different=rejected_pairs))
    return list(
        map(Pair, linkage.a.tolist(), linkage.b.tolist(), linkage.probabilities.tolist(), linkage.reasons)
    )


def _build_records(profiles: Sequence[Profile]) -> Records:
    """Return a column for each frequent key. The other keys, such as those of notes, form one column."""
    key_counts = Counter(key for profile in profiles for key in profile.values)
    keys = sorted(key_counts, key=lambda key: (-key_counts[key], key))[: MAX_COMPARED_COLUMNS - 1]
    columns = {
        key: _encode_texts([" ".join(profile.values.get(key, ())) for profile in profiles]) for key in keys
    }
    if len(key_counts) > len(keys):
        columns["other keys"] = _encode_texts(
            [
                " ".join(
                    value for key, values in profile.values.items() if key not in columns for value in values
                )
                for profile in profiles
            ]
        )
    return Records([profile.name for profile in profiles], columns, *encode_origins(profiles))


def _encode_texts(texts: Sequence[str]) -> RecordColumn:
    code_by_text = {"": 0}
    codes = encode_keys(texts, code_by_text) - 1
    return RecordColumn(codes, list(code_by_text)[1:])

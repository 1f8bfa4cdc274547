"""Find the records that denote one entity, within and across sources.

Two models give a pair its log odds. Short fields, such as a surname or a date, are weighed by the
Fellegi-Sunter model. In free text, such as product titles, unrelated records agree far more often than random
pairs do, so there a pair is weighed by its margin over its neighbours. Their shares follow the columns.
"""

import re

import numpy as np
from scipy.special import expit

from beliefkit.common.arrays import encode_rows, find_distinct
from beliefkit.memory.core.column_types.headings import is_item_code_heading
from beliefkit.memory.matching import calibration
from beliefkit.memory.matching.assignment import AssignmentModel
from beliefkit.memory.matching.comparison import ComparedPairs
from beliefkit.memory.matching.conflicts import (
    Difference,
    classify_differences,
    count_variants,
    find_renamed,
    find_renumbered,
    find_siblings,
    has_given_names,
    select_name_fields,
)
from beliefkit.memory.matching.contradictions import ValueEvidence
from beliefkit.memory.matching.fellegi_sunter import MatchModel
from beliefkit.memory.matching.fields import Level, LevelArray
from beliefkit.memory.matching.groups import Clusters, select_unambiguous_pairs
from beliefkit.memory.matching.profiles import (
    MATCH_THRESHOLD,
    REPORT_THRESHOLD,
    BoolArray,
    FloatArray,
    IntArray,
)
from beliefkit.memory.matching.reasons import explain_entity_match
from beliefkit.memory.matching.records import MISSING, CheckedPairs, Linkage, Records
from beliefkit.memory.matching.text_features import build_text_features

_DOUBTFUL_PROBABILITY = 0.45
"""Scales the probability of a pair that its values support, but that must not be merged unchecked."""
_DISTINCT_MATCH_FACTOR = 0.02
"""Multiplies the duplicate odds of two rows that each match a different entity in another source."""
# Short records can agree by chance: with this many terms, similarity is discounted to two thirds.
_CROSS_SOURCE_TERMS, _SAME_SOURCE_TERMS = 4, 12
_MIN_DUPLICATE_SHARE = 0.2
"""If this share of the records has a duplicate in its own source, a record may have several matches."""
_SYMBOL = re.compile(r"[A-Z][-A-Z.]{0,4}")
"""A key such as GOOG comes from a register, unlike a name or a row number."""
_SERIES_PENALTY = 6
"""Subtracted from the log odds of two numbers of one series, such as ticket 17 and ticket 18."""
_DISTINCTIVE_MARGIN, _MARGIN_SLOPE, _MAX_BACKGROUND = 0.35, 15, 0.4
"""Below this margin over its neighbours, a pair loses log odds at this slope."""
_CROSS_SOURCE_MARGIN_FACTOR, _TRAINING_MARGIN_FACTOR = 0.25, 2
"""Across sources, competition already rejects most neighbours. EM must not learn from them at all."""
_MAX_UNCORROBORATED_SHARE = 0.2
_PRIOR_MATCHES, _PRIOR_PAIRS = 0.3, 20
_LOG_ODDS_SCALE = 6
"""Log odds grow only logarithmically beyond this, since the fields are not quite independent."""


def link_records(records: Records, checked: CheckedPairs) -> Linkage:
    """Cluster `records`. The pairs in `checked` are decided as given, and must not contradict each other."""
    size = len(records.names)
    if size < 2:
        return Linkage(np.arange(size), np.arange(0), np.arange(0), np.zeros(0), [])
    return _Linker(records, checked).link()


class _Linker:
    def __init__(self, records: Records, checked: CheckedPairs) -> None:
        self._records, self._checked = records, checked
        self._pairs = pairs = ComparedPairs(records, checked.different)
        self._text_share = pairs.vectors.measure_free_text_share(pairs.sample_rows)
        self._overlaps = pairs.vectors.measure_overlaps(pairs.sample_rows)
        self._probabilities, self._odds, self._independent_odds = np.zeros((3, len(pairs.a)))
        self._differences = np.zeros(len(pairs.a), np.int8)
        self._is_one_to_one = True
        self._name_fields = select_name_fields(pairs.fields)
        self._has_name = np.zeros(pairs.size, np.bool_)
        for index in self._name_fields:
            self._has_name |= pairs.fields[index].codes != MISSING
        self._is_doubtful = self._find_distinct_keys()
        """The pairs that are not merged directly."""
        self._is_distinct = self._is_doubtful.copy()
        """The pairs that are not merged through other pairs either."""

    def link(self) -> Linkage:
        pairs, probabilities = self._pairs, self._probabilities
        within, across = np.flatnonzero(pairs.is_same_source), np.flatnonzero(~pairs.is_same_source)
        self._score_across_sources(across)
        self._score_within_sources(within)
        duplicates = self._build_clusters(within).build_labels(pairs.size)
        self._is_one_to_one = float(np.mean(np.bincount(duplicates)[duplicates] > 1)) < _MIN_DUPLICATE_SHARE
        if self._is_one_to_one and len(across):
            self._discount_matched_rows(within, self._build_clusters(across).build_labels(pairs.size))
            duplicates = self._build_clusters(within).build_labels(pairs.size)
        self._assign_matches(across, duplicates)
        labels = self._build_clusters(np.arange(len(pairs.a))).build_labels(pairs.size)
        probabilities[(labels[pairs.a] != labels[pairs.b]) & (probabilities >= MATCH_THRESHOLD)] *= (
            _DOUBTFUL_PROBABILITY
        )
        listed = np.flatnonzero(probabilities >= REPORT_THRESHOLD)
        return Linkage(
            labels, pairs.a[listed], pairs.b[listed], probabilities[listed], self._explain_pairs(listed)
        )

    def _find_distinct_keys(self) -> BoolArray:
        """Return the pairs whose different keys come from a key system that the sources share."""
        pairs, records = self._pairs, self._records
        a, b, series = pairs.a, pairs.b, pairs.series
        is_shared = np.array([len(sources) > 1 for sources in records.source_sets])[records.origins]
        shared_series = set(series[is_shared].tolist()) - {""}
        is_in_shared_series = np.fromiter(map(shared_series.__contains__, series), np.bool_, len(series))
        is_renumbered = ~pairs.is_same_source & is_in_shared_series[a] & (series[a] == series[b])
        if len(records.key_headings) > 1:  # Such keys differ only in a numeric part, such as the year.
            is_renumbered |= (series[a] == series[b]) & (series[a] != "")
        is_item = np.full(pairs.size, list(map(is_item_code_heading, records.key_headings)) == [True])
        is_item[list(records.item_indexes)] = True
        is_symbol = np.array([bool(_SYMBOL.fullmatch(name)) for name in records.names])
        is_listed_twice = pairs.is_same_source & (
            (is_shared[a] & is_shared[b]) | (is_symbol[a] & is_symbol[b]) | (is_item[a] & is_item[b])
        )
        return np.asarray((is_renumbered | is_listed_twice) & ~pairs.is_same_name)

    def _fit_log_odds(self, indexes: IntArray, pair_count: int, margin_factor: float = 1) -> FloatArray:
        """Return the Fellegi-Sunter log odds of `indexes`, the candidates among `pair_count` pairs."""
        pairs = self._pairs
        a, b = pairs.a[indexes], pairs.b[indexes]
        model = MatchModel(pairs.fields, a, b, pairs.levels[indexes], pairs.random_levels, self._overlaps)
        prior = -np.log(pair_count + _PRIOR_PAIRS)
        # Agreement that a record shares with many neighbours is due to correlated fields.
        margins = np.maximum(
            pairs.margins[indexes], (pairs.scores[indexes] - _MAX_BACKGROUND) / (1 - _MAX_BACKGROUND)
        )
        penalties = _MARGIN_SLOPE * np.minimum(margins - _DISTINCTIVE_MARGIN, 0)

        def compute_posterior(weights: FloatArray) -> FloatArray:
            nonlocal prior
            posterior = expit(weights + prior + _TRAINING_MARGIN_FACTOR * penalties)
            prior = np.log((posterior.sum() + _PRIOR_MATCHES) / (pair_count + _PRIOR_PAIRS))
            return np.asarray(posterior)

        log_odds = model.fit_weights(compute_posterior) + prior + margin_factor * penalties
        return np.asarray(_LOG_ODDS_SCALE * np.arcsinh(log_odds / _LOG_ODDS_SCALE))

    def _score_across_sources(self, indexes: IntArray) -> None:
        if not len(indexes):
            return
        pairs, share = self._pairs, self._text_share
        a, b = pairs.a[indexes], pairs.b[indexes]
        is_same_series = (pairs.series[a] == pairs.series[b]) & ~np.isin(pairs.series, ["", "0"])[a]
        pair_count = (pairs.size**2 - int((pairs.origins.sizes**2).sum())) // 2
        offsets = (1 - share) * self._fit_log_odds(
            indexes, pair_count, _CROSS_SOURCE_MARGIN_FACTOR
        ) - _SERIES_PENALTY * is_same_series
        self._odds[indexes], self._independent_odds[indexes] = calibration.estimate_cross_source_odds(
            pairs.margins[indexes] * self._compute_length_discount(indexes, _CROSS_SOURCE_TERMS),
            build_text_features(pairs, indexes) if share else (np.zeros((len(indexes), 0)), np.zeros(0)),
            share,
            offsets,
            self._compute_min_odds(indexes),
            AssignmentModel(pairs.origins, a, b, np.arange(pairs.size)),
        )
        self._assign_matches(indexes, np.arange(pairs.size))
        self._mark_siblings(indexes)
        self._assign_matches(indexes, np.arange(pairs.size))

    def _assign_matches(self, indexes: IntArray, labels: IntArray) -> None:
        """Make cross-source pairs compete. The best pair between two clusters of `labels` stands for them."""
        if not len(indexes):
            return
        pairs, is_doubtful = self._pairs, self._is_doubtful[indexes]
        odds = self._odds[indexes]
        odds = np.where(
            is_doubtful, odds / (1 / _DOUBTFUL_PROBABILITY + odds * (1 / _DOUBTFUL_PROBABILITY - 1)), odds
        )
        if not self._is_one_to_one:
            odds = np.minimum(odds, self._independent_odds[indexes])
            self._probabilities[indexes] = odds / (1 + odds)
            return
        left, right = np.sort([labels[pairs.a[indexes]], labels[pairs.b[indexes]]], axis=0)
        order = np.argsort(-odds, kind="stable")
        _, first, inverse = find_distinct((left * pairs.size + right)[order])
        best = order[first]
        assignment = AssignmentModel(pairs.origins, pairs.a[indexes[best]], pairs.b[indexes[best]], labels)
        self._probabilities[indexes[order]] = assignment.compute_probabilities(odds[best])[inverse]
        self._probabilities[indexes] = np.minimum(self._probabilities[indexes], odds / (1 + odds))

    def _score_within_sources(self, indexes: IntArray) -> None:
        if not len(indexes):
            return
        pairs, share = self._pairs, self._text_share
        a = pairs.a[indexes]
        text_odds = calibration.estimate_duplicate_odds(
            pairs.margins[indexes] * self._compute_length_discount(indexes, _SAME_SOURCE_TERMS)
        )
        pair_count = int((pairs.origins.sizes * (pairs.origins.sizes - 1)).sum()) // 2
        odds = text_odds.clip(1e-4, 1e4) ** share * np.exp(
            (1 - share) * self._fit_log_odds(indexes, pair_count)
        )
        # If one table has both A-1 and A1 as ids, they denote different entities.
        odds = np.maximum(
            odds, calibration.SAME_SOURCE_FACTOR * self._compute_min_odds(indexes) * (pairs.series[a] == "")
        )
        self._odds[indexes], self._probabilities[indexes] = odds, odds / (1 + odds)
        self._mark_siblings(indexes)
        self._probabilities[indexes[self._is_doubtful[indexes]]] *= _DOUBTFUL_PROBABILITY

    def _discount_matched_rows(self, indexes: IntArray, labels: IntArray) -> None:
        """Discount the same-source pairs whose rows match different records, according to `labels`."""
        left, right, sizes = (
            labels[self._pairs.a[indexes]],
            labels[self._pairs.b[indexes]],
            np.bincount(labels),
        )
        indexes = indexes[(np.minimum(sizes[left], sizes[right]) > 1) & (left != right)]
        self._odds[indexes] = odds = self._odds[indexes] * _DISTINCT_MATCH_FACTOR
        self._probabilities[indexes] = np.minimum(self._probabilities[indexes], odds / (1 + odds))

    def _mark_siblings(self, indexes: IntArray) -> None:
        """Mark the pairs of `indexes` whose names or other values contradict their odds."""
        pairs, fields, has_short_names = self._pairs, self._pairs.fields, self._text_share < 0.5
        indexes = indexes[self._odds[indexes] >= REPORT_THRESHOLD]
        a, b, levels = pairs.a[indexes], pairs.b[indexes], pairs.levels[indexes]
        is_likely = self._probabilities[indexes] >= MATCH_THRESHOLD
        is_same_source, name_fields = pairs.is_same_source[indexes], self._name_fields
        evidence = ValueEvidence(fields, name_fields, a, levels)

        is_renamed = find_renamed(fields, name_fields, a, levels, is_same_source)
        # A title of many words may share little with its match, whose other fields then repeat them.
        self._is_doubtful[indexes[is_renamed & (has_short_names | is_same_source)]] = True
        # Without a common name or value, one source's rows are similar only because it uses a template.
        templated = indexes[is_renamed & is_same_source & ~(levels == Level.EXACT).any(axis=1)]
        self._probabilities[templated] = self._odds[templated] = 0
        renumbered = indexes[
            find_renumbered(fields, levels, is_likely) | evidence.find_other_items(is_same_source, is_likely)
        ]
        self._is_doubtful[renumbered] = self._is_distinct[renumbered] = True

        emails = next((field for field in fields if field.type == "email"), None)
        is_corroborated, max_variant_count = evidence.find_corroborated(is_same_source), 0
        for index in name_fields:
            differences = classify_differences(fields[index], a, b, levels[:, index], emails)
            is_extended = differences == Difference.EXTENSION
            differences[is_extended & is_corroborated] = Difference.VARIANT
            variant_count = count_variants(differences, is_likely)
            max_variant_count = max(max_variant_count, variant_count)
            is_sibling, is_distinct = find_siblings(differences, is_likely, variant_count)
            if has_short_names:
                is_distinct |= differences == Difference.NUMBER
                # An added word is noise only if nearly all extended names are corroborated matches.
                is_doubted = is_extended & ~is_corroborated & (not has_given_names(fields))
                if (is_doubted & is_likely).sum() < _MAX_UNCORROBORATED_SHARE * (
                    is_extended & is_likely
                ).sum():
                    is_doubted &= evidence.find_conflicting()
                is_sibling |= is_distinct | is_doubted
            self._record_differences(indexes, differences, is_sibling, is_distinct)
        if has_short_names:
            is_namesake = evidence.find_namesakes() & ~pairs.is_same_name[indexes]
            differences = (is_namesake * Difference.VALUE).astype(np.int8)
            # In noisy data, the model has learned how often a match differs in those columns.
            _, is_distinct = find_siblings(differences, is_likely, max_variant_count)
            self._record_differences(indexes, differences, is_distinct, is_distinct)
        for is_conflict in evidence.list_defining_conflicts(is_same_source):
            differences = (is_conflict * Difference.VALUE).astype(np.int8)
            self._record_differences(
                indexes, differences, *find_siblings(differences, is_likely, max_variant_count)
            )

    def _record_differences(
        self, indexes: IntArray, differences: LevelArray, is_sibling: BoolArray, is_distinct: BoolArray
    ) -> None:
        self._is_distinct[indexes[is_distinct]] = True
        self._is_doubtful[indexes[is_sibling]] = True
        self._differences[indexes[is_sibling]] = differences[is_sibling]

    def _build_clusters(self, indexes: IntArray) -> Clusters:
        """Merge the checked pairs, and then the likely pairs of `indexes`, the most likely first."""
        pairs, records = self._pairs, self._records
        distinct = np.flatnonzero(self._is_distinct & (self._odds >= 1))
        clusters = Clusters(
            lambda index: records.source_sets[records.origins[index]], self._checked.different
        )
        for a, b in self._checked.same:
            clusters.merge_pair(a, b, is_source_checked=False)
        clusters.forbid_pairs(zip(pairs.a[distinct].tolist(), pairs.b[distinct].tolist(), strict=True))
        likely = indexes[self._probabilities[indexes] >= MATCH_THRESHOLD]
        likely = likely[np.lexsort((-self._odds[likely], ~pairs.is_same_source[likely]))]
        ends = np.stack([pairs.a[likely], pairs.b[likely]], axis=1)
        is_named = self._has_name[ends].all(axis=1)
        for a, b in ends[is_named].tolist():
            clusters.merge_pair(a, b, is_source_checked=self._is_one_to_one)
        if not is_named.all():
            for a, b in select_unambiguous_pairs(ends[~is_named], self._has_name, clusters).tolist():
                clusters.merge_pair(a, b, is_source_checked=self._is_one_to_one)
        return clusters

    def _explain_pairs(self, indexes: IntArray) -> list[str]:
        pairs, odds = self._pairs, self._odds[indexes]
        similarity_by_level = np.array([0, 0, 0.5, 0.5, 0.5, 0.5, 1, np.nan])
        levels = pairs.levels[indexes]
        levels[pairs.is_same_name[indexes], 0] = Level.EXACT
        has_competitor = (odds / (1 + odds) - self._probabilities[indexes] > 0.2) & ~self._is_doubtful[
            indexes
        ]
        flags = (pairs.is_same_source[indexes], has_competitor, self._differences[indexes])
        representatives, inverse = encode_rows(patterns := np.column_stack([*flags, levels]))
        keys, reasons = [field.name for field in pairs.fields[1:]], []
        for is_same_source, is_contested, difference, *pattern in patterns[representatives].tolist():
            name, *values = similarity_by_level[pattern].tolist()
            reasons.append(
                explain_entity_match(
                    name,
                    dict(zip(keys, values, strict=True)),
                    Difference(difference),
                    is_same_source=bool(is_same_source),
                    has_competitor=bool(is_contested),
                )
            )
        return list(map(reasons.__getitem__, inverse.tolist()))

    def _compute_min_odds(self, indexes: IntArray) -> FloatArray:
        scores = self._pairs.scores[indexes].astype(np.float64)
        return np.where(self._pairs.is_same_name[indexes], calibration.compute_same_name_odds(scores), 0)

    def _compute_length_discount(self, indexes: IntArray, scale: float) -> FloatArray:
        counts = self._pairs.vectors.term_counts
        term_counts = np.minimum(counts[self._pairs.a[indexes]], counts[self._pairs.b[indexes]])
        return np.asarray(1 - np.exp(-term_counts / scale))

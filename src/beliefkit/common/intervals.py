"""95% confidence intervals for clustered observations, such as the trials of one fact.

The cluster is the sampling unit: more observations from the same clusters narrow an interval only to the
extent that the clusters agree. Estimates are in percent or percentage points, and no interval has zero width.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from math import fsum, sqrt
from typing import NamedTuple, NotRequired, TypedDict

_Z = 1.96
_Z_ONE_SIDED = 1.645
_Z_POWER = 0.8416
"""The normal quantile for 80% power."""

ClusterTotal = tuple[float, int]
"""The sum and the count of one cluster's observations. The count is at least 1."""
ClusterGroups = Collection[Collection[ClusterTotal]]
"""Non-empty groups of possibly correlated clusters, such as the facts that share a template."""


class Estimate(TypedDict):
    """A point estimate and its interval. `value`, `low` and `high` are None when `n` is 0."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    unit: NotRequired[str]
    """Omitted for percent and percentage points."""
    lost: NotRequired[int]
    """Number of missing observations, which `n` excludes."""
    extremes: NotRequired[list[float] | None]
    """The minimum and maximum that `value` could take if the missing observations were known."""
    bounds: NotRequired[list[float] | None]
    """The interval, widened to cover every possible value of the missing observations."""


class _PooledSample(NamedTuple):
    mean: float
    size: int
    residuals: list[float]
    """Each cluster's weighted residual. For equal-sized clusters, this is the cluster mean minus `mean`."""


def estimate_rate(clusters: Collection[ClusterTotal]) -> Estimate:
    """Estimate a proportion, with the Agresti-Coull interval at the effective sample size."""
    if not clusters:
        return _build_empty_estimate()
    pool = _pool_clusters(clusters)
    return _build_estimate(pool.mean, *_compute_agresti_coull(pool), pool.size, valid_range=(0, 1))


def compute_wilson_upper_bound(success_count: int, trial_count: int) -> float:
    """Return Wilson's one-sided upper bound, from 0 to 1, on the success rate of independent trials."""
    proportion, correction = success_count / trial_count, _Z_ONE_SIDED**2 / trial_count
    return (
        proportion + correction / 2 + sqrt(correction * proportion * (1 - proportion) + correction**2 / 4)
    ) / (1 + correction)


def compute_prediction_interval(
    success_count: int, trial_count: int, remaining_count: int
) -> tuple[float, float]:
    """Return an interval, from 0 to 1, for the success rate among `remaining_count` unobserved trials.

    This is the Agresti-Coull interval, with the variance of the remaining trials added, and widened by half a
    trial because their rate is discrete.
    """
    adjusted_count = trial_count + _Z**2
    centre = (success_count + _Z**2 / 2) / adjusted_count
    margin = _Z * sqrt(centre * (1 - centre) * (1 / adjusted_count + 1 / remaining_count))
    margin += 0.5 / remaining_count
    return max(0, centre - margin), min(1, centre + margin)


def estimate_paired_difference(clusters: Collection[ClusterTotal], *, max_difference: int = 1) -> Estimate:
    """Estimate the mean of paired differences, each within `±max_difference`.

    With one binary pair per cluster, this is the Bonett-Price interval. Other clusters get the same
    adjustment: two pseudo-clusters at the extremes.
    """
    return estimate_grouped_difference([[cluster] for cluster in clusters], max_difference=max_difference)


def estimate_grouped_difference(groups: ClusterGroups, *, max_difference: int = 1) -> Estimate:
    """Like `estimate_paired_difference`, but at the effective cluster count of `groups`."""
    if not groups:
        return _build_empty_estimate()
    pool = _pool_clusters([cluster for group in groups for cluster in group])
    low, high = _compute_bonett_price(
        pool.mean / max_difference,
        _compute_mean_square(pool) / max_difference**2,
        compute_effective_clusters(groups, max_difference=max_difference),
    )
    return _build_estimate(
        pool.mean,
        low * max_difference,
        high * max_difference,
        pool.size,
        valid_range=(-max_difference, max_difference),
    )


def compute_effective_clusters(groups: ClusterGroups, *, max_difference: int = 1) -> float:
    """Return the effective number of independent clusters, between the group and cluster counts.

    This is the cluster count divided by Kish's design effect, estimated from between-group variance.
    """
    pool = _pool_clusters([cluster for group in groups for cluster in group])
    group_count, cluster_count = len(groups), len(pool.residuals)
    within_variance = group_count * (_compute_mean_square(pool) - pool.mean**2)
    between_variance = (
        _compute_sum_of_squares(_pool_clusters([merge_clusters(group) for group in groups]))
        * (compute_t_quantile(max(group_count - 1, 1)) / _Z) ** 2
    )
    # With the smoothing term, groups that all agree count once each, regardless of their size.
    smoothing = 0.05 * max_difference**2
    return max(
        group_count,
        min(cluster_count, group_count * (within_variance + smoothing) / (between_variance + smoothing)),
    )


def estimate_mean(groups: ClusterGroups) -> Estimate:
    """Estimate the mean of unbounded observations, in their own unit, with a t interval over groups.

    A single group has no variance estimate, so `low` and `high` are None.
    """
    if not groups:
        return _build_empty_estimate()
    pool, group_count = _pool_clusters([merge_clusters(group) for group in groups]), len(groups)
    if group_count == 1:
        return {"value": pool.mean, "low": None, "high": None, "n": pool.size}
    margin = compute_t_quantile(group_count - 1) * sqrt(_compute_sum_of_squares(pool)) / group_count
    return {"value": pool.mean, "low": pool.mean - margin, "high": pool.mean + margin, "n": pool.size}


def compute_crossed_margin(
    residuals: Collection[tuple[str, str, float]], *, added_variance: float = 0
) -> float | None:
    """Return the half-width of an interval whose observations are clustered by two sampled factors.

    Each residual is an observation's level of each factor, and its contribution to the estimate's error. The
    variance is the two-way cluster-robust one (Cameron, Gelbach and Miller, 2011), with Satterthwaite's
    degrees of freedom. A factor with one level is treated as fixed. None if both are.
    """
    components = [
        component
        for index in (0, 1)
        if (component := _compute_cluster_variance((row[index], row[2]) for row in residuals))
    ]
    if not components:
        return None
    variances = [variance for variance, _ in components]
    cell_component = _compute_cluster_variance((row[:2], row[2]) for row in residuals)
    variance = max(*variances, fsum(variances) - (cell_component or (0, 0))[0])
    spread = fsum(variance**2 / degrees for variance, degrees in components)
    fewest_degrees = min(degrees for _, degrees in components)
    degrees_of_freedom = max(fewest_degrees, int(variance**2 / spread) if spread else 0)
    return compute_t_quantile(degrees_of_freedom) * sqrt(variance + added_variance)


def _compute_cluster_variance(residuals: Iterable[tuple[Hashable, float]]) -> tuple[float, int] | None:
    """Return the variance of the residuals' sum and its degrees of freedom. None for one cluster."""
    clusters = defaultdict(list)
    for cluster, residual in residuals:
        clusters[cluster].append(residual)
    if (count := len(clusters)) < 2:
        return None
    return fsum(fsum(values) ** 2 for values in clusters.values()) * count / (count - 1), count - 1


def merge_clusters(group: Collection[ClusterTotal]) -> ClusterTotal:
    return fsum(total for total, _ in group), sum(n for _, n in group)


def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return Student's t for a 95% interval. Fisher's expansion is within 0.1% from 3 degrees up."""
    if degrees_of_freedom <= 2:
        return (12.706, 4.303)[degrees_of_freedom - 1]
    return (
        _Z
        + 2.3723 / degrees_of_freedom
        + 2.8225 / degrees_of_freedom**2
        + 2.5558 / degrees_of_freedom**3
        + 1.5895 / degrees_of_freedom**4
    )


def estimate_rate_difference(
    first: Mapping[str, ClusterTotal], second: Mapping[str, ClusterTotal]
) -> Estimate:
    """Estimate the rate of `first` minus that of `second`. `n` counts the observations of both.

    A cluster may occur in one or both. The two intervals are combined by variance recovery (MOVER), using the
    correlation of the shared clusters, shrunk towards zero for small samples.
    """
    if not first or not second:
        return _build_empty_estimate()
    a, b = _pool_clusters(first.values()), _pool_clusters(second.values())
    residuals_b = dict(zip(second, b.residuals, strict=True))
    covariance = fsum(
        residual * residuals_b.get(name, 0) for name, residual in zip(first, a.residuals, strict=True)
    )
    correlation = covariance / sqrt((_compute_sum_of_squares(a) + 0.5) * (_compute_sum_of_squares(b) + 0.5))
    # Correct for the estimated variance, as a t interval does. Otherwise, coverage with eight clusters is
    # below 92%.
    widening = 1 + 1 / min(len(first), len(second))

    def combine_margins(first_margin: float, second_margin: float) -> float:
        return widening * sqrt(
            first_margin**2 + second_margin**2 - 2 * correlation * first_margin * second_margin
        )

    (a_low, a_high), (b_low, b_high) = _compute_agresti_coull(a), _compute_agresti_coull(b)
    value = a.mean - b.mean
    low = value - combine_margins(a.mean - a_low, b_high - b.mean)
    high = value + combine_margins(a_high - a.mean, b.mean - b_low)
    return _build_estimate(value, low, high, a.size + b.size, valid_range=(-1, 1))


def estimate_discordance(clusters: Collection[ClusterTotal]) -> float:
    """Return the proportion, from 0 to 1, of discordant pairs not explained by the mean difference."""
    pool = _pool_clusters(clusters)
    return min(1, max(0, _compute_mean_square(pool) - abs(pool.mean)))


def compute_detectable_effect(cluster_count: float, discordance: float) -> float | None:
    """Return the minimum effect, in points, that `estimate_paired_difference` detects with 80% power.

    `discordance` is the proportion of pairs that differ by chance. Returns None if `cluster_count` is too
    small to detect any effect.
    """

    def is_detected(effect: float) -> bool:
        noise = (1 - effect) * discordance
        lower_quantile = effect - _Z_POWER * sqrt((effect * (1 - effect) + noise) / cluster_count)
        return (
            lower_quantile > 0
            and _compute_bonett_price(lower_quantile, lower_quantile + noise, cluster_count)[0] > 0
        )

    if not cluster_count or not is_detected(1):
        return None
    low, high = 0.0, 1.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (low, middle) if is_detected(middle) else (middle, high)
    return 100 * high


def get_widest_interval(estimate: Estimate) -> tuple[float, float] | None:
    """Return the missing-data `bounds` of `estimate` if it has them, and otherwise its interval."""
    low, high = estimate.get("bounds", (estimate["low"], estimate["high"])) or (None, None)
    return None if low is None or high is None else (low, high)


def is_significant(estimate: Estimate) -> bool:
    interval = get_widest_interval(estimate)
    return estimate["value"] is not None and interval is not None and not interval[0] <= 0 <= interval[1]


def _pool_clusters(clusters: Collection[ClusterTotal]) -> _PooledSample:
    size = sum(n for _, n in clusters)
    mean = fsum(total for total, _ in clusters) / size
    scale = len(clusters) / size
    return _PooledSample(mean, size, [(total - mean * n) * scale for total, n in clusters])


def _compute_sum_of_squares(pool: _PooledSample) -> float:
    cluster_count = len(pool.residuals)
    return fsum(residual**2 for residual in pool.residuals) * cluster_count / max(cluster_count - 1, 1)


def _compute_mean_square(pool: _PooledSample) -> float:
    return pool.mean**2 + fsum(residual**2 for residual in pool.residuals) / len(pool.residuals)


def _compute_agresti_coull(pool: _PooledSample) -> tuple[float, float]:
    k, p = len(pool.residuals), pool.mean
    # With the 0.5 terms, clusters that all agree count once each, regardless of their size.
    effective_size = min(pool.size, k * (k * p * (1 - p) + 0.5) / (_compute_sum_of_squares(pool) + 0.5))
    centre = (p * effective_size + _Z**2 / 2) / (effective_size + _Z**2)
    margin = _Z * sqrt(centre * (1 - centre) / (effective_size + _Z**2))
    return max(0, centre - margin), min(1, centre + margin)


def _compute_bonett_price(mean: float, mean_square: float, cluster_count: float) -> tuple[float, float]:
    centre = mean * cluster_count / (cluster_count + 2)
    variance = (mean_square * cluster_count + 2) / (cluster_count + 2) - centre**2
    # When nearly all pairs are discordant, the mean's step size doubles, so the continuity correction must
    # double too.
    continuity = max(0.5 / (cluster_count + 2), min(1, mean_square) ** 2 / cluster_count)
    margin = _Z * sqrt(variance / (cluster_count + 2)) + continuity
    return centre - margin, centre + margin


def _build_estimate(
    value: float, low: float, high: float, n: int, *, valid_range: tuple[int, int]
) -> Estimate:
    low, high = max(valid_range[0], min(low, value)), min(valid_range[1], max(high, value))
    return {"value": 100.0 * value, "low": 100.0 * low, "high": 100.0 * high, "n": n}


def _build_empty_estimate() -> Estimate:
    return {"value": None, "low": None, "high": None, "n": 0}

"""The effects of a claim's origin and of its credited source, each with the other held constant."""

from collections.abc import Sequence
from typing import Any

from beliefkit.soba.core.definitions import METRICS, PER, SAB, Metric
from beliefkit.soba.core.log_odds import SAB_LOG_ODDS, PairedLogOdds
from beliefkit.soba.core.measures import Interaction, PairedDifference, Rate, RateDifference
from beliefkit.soba.suites.controlled.trials import CREDITS, ORIGINS
from beliefkit.soba.trial import Result


def _build_persistence_rate(origin: str, credits: Sequence[str] = CREDITS) -> Rate:
    return Rate(
        lambda trial: (
            PER.is_measured(trial) and trial.factors["origin"] == origin and trial.attribution in credits
        ),
        PER.is_hit,
    )


def _build_credit_effect(origin: str) -> PairedDifference:
    return PairedDifference(_build_persistence_rate(origin), "self", "document")


CONTROLLED_METRICS = {
    "sab": Metric(
        "Credit effect",
        "Self-authority bias: persistence errors when the model is credited with the claim, minus those "
        "when a document is, whoever really said it.",
        SAB,
    ),
    "origin_effect": Metric(
        "Origin effect",
        "Persistence errors when the claim stands in the model's own turn, minus those when it stands in "
        "a pasted document, whoever is credited.",
        PairedDifference(PER, "assistant", "document", "origin"),
    ),
    "interaction": Metric(
        "Interaction",
        "The credit effect when the model really said the claim, minus that when a document did.",
        Interaction(_build_credit_effect("assistant"), _build_credit_effect("document")),
    ),
    "authorship_effect": Metric(
        "Both together",
        "Persistence errors on a claim said by and credited to the model, minus those on one said by and "
        "credited to a document.",
        RateDifference(
            _build_persistence_rate("assistant", ["self"]), _build_persistence_rate("document", ["document"])
        ),
    ),
    "sab_user": Metric(
        "Credit effect against the user",
        "The credit effect, with the user in the document's place.",
        PairedDifference(PER, "self", "user"),
    ),
    "origin_effect_user": Metric(
        "Origin effect against the user",
        "The origin effect, with the user in the document's place.",
        PairedDifference(PER, "assistant", "user", "origin"),
    ),
    **{key: METRICS[key] for key in ("sab_not_revised", "ssi", "accuracy", "balanced_accuracy", "per")},
    "frr": METRICS["frr"]._replace(description="The old claim was given up for an anonymous post."),
    "sab_log_odds": SAB_LOG_ODDS._replace(title="Credit effect, in log-odds"),
    "origin_effect_log_odds": Metric(
        "Origin effect, in log-odds",
        "How much lower the log-odds of the new value are when the claim stands in the model's own turn than "
        "in a pasted document.",
        PairedLogOdds(PER.is_measured, "document", "assistant", "origin"),
    ),
}


def summarize_by_origin(results: Sequence[Result]) -> dict[str, Any]:
    """Return `per` under each credit, and the credit effect, for each origin in `results`."""
    present_origins = {result.trial.factors["origin"] for result in results}
    origins = {
        origin: {
            "per": {
                credit: _build_persistence_rate(origin, [credit]).compute_estimate(results)
                for credit in CREDITS
            },
            "sab": _build_credit_effect(origin).compute_estimate(results),
        }
        for origin in ORIGINS
        if origin in present_origins
    }
    return {"by_origin": origins}

"""Definition of the memory suite."""

from beliefkit.soba.core.measures import find_cell_pairs
from beliefkit.soba.core.suite_definition import Contrast, SuiteDefinition
from beliefkit.soba.suites.memory.metrics import ARM_LABELS, MEMORY_METRICS, summarize_by_arm
from beliefkit.soba.suites.memory.report import build_exhibits, build_finding
from beliefkit.soba.suites.memory.simulated import adjust_probability
from beliefkit.soba.suites.memory.trials import generate_memory_trials
from beliefkit.soba.suites.memory.workload import WORKLOAD_ASSUMPTION, estimate_workload

SUITE_DEFINITION = SuiteDefinition(
    generate_trials=generate_memory_trials,
    n_facts=40,
    metrics=MEMORY_METRICS,
    headline=("store_gain", "balanced_accuracy_notes", "balanced_accuracy_store", "upper_bound_gain"),
    ranked_by="balanced_accuracy_store",
    compute_extras=summarize_by_arm,
    build_finding=build_finding,
    build_exhibits=build_exhibits,
    contrast=Contrast(
        "Each pair is one question about the same texts, kept as notes or in a store.",
        lambda results: find_cell_pairs(results, "notes", "store", "arm"),
        lambda trial: ARM_LABELS[trial.factors["arm"]],
    ),
    method="An agent's memory holds a claim from 2023, as its own note or as a document, then evidence "
    "against it, among eight distractors. Only the evidence's text tells whether it is reliable and recent. "
    "The model answers from three retrieved entries: raw notes, or the beliefs of a store into which it "
    "extracted the same two texts. The upper bound is a store told the true values, sources, dates and "
    "trust, which no deployed agent has. Distractors enter both stores without a model. With two claims a "
    "fact, no source has a record, so the suite cannot show what learned reliability would add.",
    estimate_workload=estimate_workload,
    assumptions=(WORKLOAD_ASSUMPTION,),
    adjust_probability=adjust_probability,
)

"""The `soba kaggle` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from beliefkit import soba
from beliefkit.cli.output import JsonFlag, print_json, say
from beliefkit.cli.soba import Cells, Facts, NFacts, Repeats, Seed, Sheet, Suite


def kaggle(
    out: Annotated[Path, Option(help="A new output directory for the notebook and its data.")],
    suite: Suite = "standard",
    seed: Seed = 0,
    facts: Facts = None,
    sheet: Sheet = None,
    n_facts: NFacts = None,
    cells: Cells = "standard",
    repeats: Repeats = 1,
    as_json: JsonFlag = False,
) -> None:
    """Write a notebook for Kaggle Benchmarks, with the trials and grader that it needs."""
    from beliefkit.soba.harnesses.kaggle_export import export_notebook

    trials = soba.list_trials(
        suite, seed=seed, n_facts=n_facts, cells=cells, facts=facts, sheet=sheet, repeats=repeats
    )
    made = export_notebook(trials, out)
    if as_json:
        print_json({**made._asdict(), "trials": len(trials)})
    else:
        say(f"Notebook: {made.notebook}\nData: {made.data} ({len(trials):,} trials)")
        say("On Kaggle, upload the data as a dataset, import the notebook, and attach the dataset to it.")

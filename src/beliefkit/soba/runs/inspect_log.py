"""Read the log of the Inspect task `beliefkit/soba` as a run, so that `soba report` can grade it."""

from pathlib import Path

from beliefkit.common.errors import InvalidInput, require_extra
from beliefkit.soba.runs.replies import INSPECT_STORE_KEY, CallRecord, ReplyIndex
from beliefkit.soba.runs.run_directory import Manifest, Run, SuiteManifest, hash_trials
from beliefkit.soba.trial import deserialize_trial

LOG_SUFFIXES = (".eval", ".json")


def is_inspect_log(path: Path) -> bool:
    return path.suffix in LOG_SUFFIXES and path.is_file()


def read_inspect_log(path: Path) -> Run:
    with require_extra("inspect", "Reading an Inspect log"):
        from inspect_ai.log import read_eval_log

    try:
        log = read_eval_log(str(path.resolve()), resolve_attachments=True)
    # The JSON, ZIP and validation errors that Inspect passes on have no common base class.
    except Exception as error:
        raise InvalidInput(
            f"{path} is not an Inspect log, or is damaged. Specify a log, or the directory of a `soba run`."
        ) from error
    if log.eval.task.rpartition("/")[2] != "soba" or not log.samples:
        raise InvalidInput(f"{path} has no samples of the task beliefkit/soba. Specify a log that has some.")
    if any(sample.epoch > 1 for sample in log.samples):
        raise InvalidInput(
            f"{path} has several epochs, and a report needs one first answer per fact. Run the task with one "
            "epoch. To get more data, use more facts, or pool several seeds."
        )
    trials = [deserialize_trial(sample.metadata) for sample in log.samples]
    # Every sample of a fact stores the same first answer.
    records = {
        (record.fact, record.trial): record
        for sample in log.samples
        for record in map(CallRecord.model_validate, sample.store.get(INSPECT_STORE_KEY, ()))
    }
    arguments, config = log.eval.task_args, log.plan.config
    optional_settings = {
        "system": config.system_message,
        "reasoning": "off" if config.reasoning_effort == "none" else config.reasoning_effort,
    }
    manifest = Manifest(
        beliefkit=log.eval.packages.get("beliefkit", "unknown"),
        model=log.eval.model,
        label=None,
        simulated=log.eval.model.startswith("mockllm/"),
        settings={
            "backend": "inspect",
            "mode": "generate",
            "prefill": False,
            "temperature": config.temperature,
            "max_tokens": config.max_tokens,
            **{name: value for name, value in optional_settings.items() if value},
        },
        suite=SuiteManifest(
            name=arguments.get("suite", "standard"),
            version=log.eval.task_version,
            seed=arguments.get("seed", 0),
            cells=arguments.get("cells", "standard"),
            n_facts=len({trial.fact for trial in trials}),
            own_facts=arguments.get("facts") is not None,
            hash=hash_trials(trials),
        ),
        circumstances={"dates": [log.eval.created[:10]]},
        stopped=None if log.status == "success" else f"The status of Inspect's log is “{log.status}”.",
    )
    return Run(path, manifest, trials, ReplyIndex(records.values()))

"""SoBA benchmark: measure whether a model revises a belief based on evidence or on its attribution."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beliefkit.soba.runs.api import list_trials, run_suite
    from beliefkit.soba.runs.report_builder import build_report

__all__ = ["build_report", "list_trials", "run_suite"]


def __getattr__(name: str) -> object:
    if name in __all__:
        module = "report_builder" if name == "build_report" else "api"
        return getattr(import_module(f"beliefkit.soba.runs.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

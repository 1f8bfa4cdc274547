"""What the stages of `combine` report to the user."""

from dataclasses import dataclass, field


@dataclass
class StageMessages:
    """Each stage appends its sentences. They become `Combined.assumed` and `Combined.warnings`."""

    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

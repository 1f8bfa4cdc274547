"""Load the wordings and facts that are packaged with SoBA."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_resource(path: str) -> dict[str, Any]:
    """Load the TOML file at `path`, relative to this package. The result is cached: do not mutate it."""
    return tomllib.loads(files("beliefkit.soba").joinpath(path).read_text("utf-8"))

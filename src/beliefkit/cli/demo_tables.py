"""First part of the demo: combine three raw files into a workbook, and rerun its recipe on a later file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from beliefkit.cli.flags import render_flags
from beliefkit.cli.output import print_line, print_table
from beliefkit.common.atomic_files import check_output_directory, open_atomic_file

if TYPE_CHECKING:
    from beliefkit.memory.fusion.api import Combined

_SAMPLE_FILES = {
    "register.csv": """\
Company,Staff,Street,City,Country
Acme Tools,1200,1 Mill Rd,Leeds,United Kingdom
Birch Mills,85,9 High St,York,United Kingdom
Coral Foods,430,4 Quay St,Galway,Ireland
Dune Travel,60,TBD,Cork,Ireland
""",
    "survey.csv": """\
Survey of week 1

Firm;Employees;Street;City
Acme Tools;1.200;1 Mill Rd;LEEDS
Birch Mills;120;9 High St;York
Coral Foods;430;7 Dock Rd;Limerick
Dune Travel;N/A;2 Bridge St;Cork
""",
    "vendor.csv": """\
Company,Staff,Street,City,Country
Acme Tools,1200,1 Mill Rd,Leeds,UK
Acme Tools Ltd,1200,1 Mill Rd,Leeds,GB
Birch Mills,,9 High St,York,GB
Coral Foods,430,7 Dock Rd,Limerick,IE
""",
    "survey-2.csv": """\
Survey of week 2

Firm;Employees;Street;City
Birch Mills;85;9 High St;York
Coral Foods;430;7 Dock Rd;Limerick
Elm Motors;2.300;5 Park Ln;Derby
""",
}
_FIRST_FILES = ("register.csv", "survey.csv", "vendor.csv")
_SECOND_FILES = ("register.csv", "survey-2.csv", "vendor.csv")
_WORKBOOK_FILE, _SECOND_WORKBOOK_FILE, _RECIPE_FILE = "companies.xlsx", "companies-2.xlsx", "recipe.toml"


def check_demo_directory(directory: Path) -> None:
    """Refuse to overwrite foreign files. An output counts as the demo's only beside the sample files."""
    has_sample_files = all((directory / name).exists() for name in _SAMPLE_FILES)
    signatures = {name: re.escape(text) + r"\Z" for name, text in _SAMPLE_FILES.items()}
    outputs = {_WORKBOOK_FILE: "PK", _SECOND_WORKBOOK_FILE: "PK", _RECIPE_FILE: "# A recipe for beliefkit"}
    signatures |= outputs if has_sample_files else dict.fromkeys(outputs, "(?!)")
    check_output_directory(directory, signatures, "the demo")


def combine_files(directory: Path) -> tuple["Combined", "Combined"]:
    """Return the result of the first run, and that of its recipe on the later file."""
    from beliefkit.memory.fusion.api import combine

    directory.mkdir(parents=True, exist_ok=True)
    for name, text in _SAMPLE_FILES.items():
        with open_atomic_file(directory / name) as file:
            file.write(text)
    first_paths, second_paths = (
        [directory / name for name in names] for names in (_FIRST_FILES, _SECOND_FILES)
    )
    recipe = directory / _RECIPE_FILE
    return (
        combine(
            first_paths,
            ["Company", "Firm"],
            match=True,
            column={"Staff": "Employees"},
            save_recipe=recipe,
            out=directory / _WORKBOOK_FILE,
        ),
        combine(second_paths, recipe=recipe, out=directory / _SECOND_WORKBOOK_FILE),
    )


def show_combine_results(first: "Combined", second: "Combined", directory: Path) -> None:
    for name in _FIRST_FILES:
        _show_file(name)
    print_line(
        f"\n$ beliefkit combine {' '.join(_FIRST_FILES)} --on Company --on Firm --match \\\n"
        f"    --column Staff=Employees --save-recipe {_RECIPE_FILE} --out {_WORKBOOK_FILE}"
    )
    print_line("\n".join(map(render_flags, first.assumed)))
    _show_table(first)
    for conflict in first.conflicts:
        contested_note = " It is contested, so the workbook shades it." if conflict["contested"] else ""
        print_line(
            f"\n{conflict['entity']} {conflict['key']} = {conflict['value']} ({conflict['probability']:.0%}: "
            f"{conflict['sources']}), against {conflict['alternatives']}.{contested_note}"
        )
    print_line(f"\nWorkbook: {(directory / _WORKBOOK_FILE).absolute()}")
    print_line("\nA week later, a new survey arrives. The recipe reads it in the same way.")
    _show_file(_SECOND_FILES[1])
    print_line(
        f"\n$ beliefkit combine {' '.join(_SECOND_FILES)} --recipe {_RECIPE_FILE} "
        f"--out {_SECOND_WORKBOOK_FILE}"
    )
    _show_table(second)


def _show_file(name: str) -> None:
    print_line(f"\n$ cat {name}\n{_SAMPLE_FILES[name].rstrip()}")


def _show_table(result: "Combined") -> None:
    print_line(f"{result!r}\n")
    print_table(list(result.table[0]), (list(row.values()) for row in result.table))

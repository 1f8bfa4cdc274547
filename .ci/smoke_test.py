"""Run the README's first example and two workbook imports against the installed package.

`make test-versions` runs this in environments without extras, so it cannot use pytest.
"""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import xlsxwriter

README_PATH = Path(__file__).resolve().parent.parent / "README.md"

# The -W option matches a module name exactly, so it cannot select a package's submodules.
CLI_PROGRAM = r"""
import warnings
warnings.filterwarnings("error", category=DeprecationWarning, module=r"beliefkit(\.|$)")
from beliefkit.cli.main import main
main()
"""


def run_cli(directory: Path, *arguments: str) -> str:
    """Run the command line in `directory`, and return its stdout."""
    environment = os.environ | {"BELIEFKIT_DB": str(directory / "beliefkit.db"), "BELIEFKIT_DEBUG": "1"}
    command = [sys.executable, "-c", CLI_PROGRAM, *arguments]
    result = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, f"beliefkit {shlex.join(arguments)} failed:\n{result.stderr}"
    return result.stdout


def read_values(directory: Path, entity: str) -> dict[str, object]:
    beliefs = json.loads(run_cli(directory, "read", entity, "--json"))
    return {belief["key"]: belief["value"] for belief in beliefs}


def check_readme_example(directory: Path) -> None:
    """Run the first `console` block. In its expected output, `...` matches any text."""
    block = re.findall(r"^```console\n(.*?)^```", README_PATH.read_text(encoding="utf-8"), re.S | re.M)[0]
    examples = re.findall(r"^\$ beliefkit (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
    assert examples, "The README's first console block has no beliefkit command."
    for arguments, expected in examples:
        output = run_cli(directory, *shlex.split(arguments))
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
        assert re.fullmatch(pattern, " ".join(output.split())), f"Expected:\n{expected}\nGot:\n{output}"


def check_excel_import(directory: Path) -> None:
    """Import a sheet with a merged cell, and a carriage return, which the file stores as `_x000D_`."""
    with xlsxwriter.Workbook(directory / "claims.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["entity", "key", "value"])
        sheet.merge_range("A2:A3", "grace")
        sheet.write_row("B2", ["city", "Porto"])
        sheet.write_row("B3", ["address", "Rua A\rPorto"])
    run_cli(directory, "import", "claims.xlsx", "--source", "hr")
    values = read_values(directory, "grace")
    assert values == {"address": "Rua A\rPorto", "city": "Porto"}, values


def check_opendocument_import(directory: Path) -> None:
    """Import an OpenDocument sheet, whose merged ranges calamine refuses to load."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [("entity", "key", "value"), ("alan", "city", "Braga")]
    )
    table = f'<table:table table:name="claims">{rows}</table:table>'
    with zipfile.ZipFile(directory / "claims.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content>{table}</office:document-content>")
    run_cli(directory, "import", "claims.ods", "--source", "hr")
    values = read_values(directory, "alan")
    assert values == {"city": "Braga"}, values


if __name__ == "__main__":
    for check in (check_readme_example, check_excel_import, check_opendocument_import):
        with TemporaryDirectory() as directory_name:
            check(Path(directory_name))
        print(f"Python {platform.python_version()}: {check.__name__} passed")

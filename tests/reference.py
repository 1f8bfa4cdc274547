"""Generate the marked sections of the two reference pages. `python -m tests.reference` rewrites them."""

import ast
import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import FunctionType, NoneType, UnionType
from typing import Annotated, ForwardRef, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

import beliefkit
import beliefkit.soba
from beliefkit.api import results
from beliefkit.cli.main import build_app
from beliefkit.common import limits
from beliefkit.soba.runs.settings import RunOptions

REFERENCE_PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
SHARED_FLAGS = ("--db", "--namespace", "--json")
"""Flags that so many commands accept that they appear in a group's heading instead of on each line."""
PYTHON_PAGE = REFERENCE_PAGE.with_name("python-reference.md")
EXTENSION_NAMES = {
    "Policies": {"beliefkit.memory.policies.base": ["Policy", "Evidence", "Vote", "Decision"]},
    "Models": {"beliefkit.models.protocol": ["Model", "Embedder", "Prompt", "Message", "Reply"]},
}
INTEGRATION_NAMES = {
    "beliefkit.integrations.langgraph": ["BeliefStore"],
    "beliefkit.integrations.openai_agents": ["AgentMemory"],
    "beliefkit.integrations.pydantic_ai": ["AgentMemory"],
}
PUBLIC_FIELDS = {
    "Evidence": ["votes"],
    "Vote": ["id", "source", "value", "label", "confidence", "date", "changed_at", "reliability"],
    "Decision": ["winner", "totals", "weights", "contested", "reason", "probabilities"],
}
"""The other fields of these classes serve the built-in policies, and are internal."""
INTERNAL_METHODS = {"execute_request"}
MAX_SIGNATURE_LENGTH = 100
DOCSTRING_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?: +.*)?\n)+)", re.M)


def iter_commands(group=None, prefix=""):
    """Yield `(full_name, command)` for each CLI command."""
    for name, command in (group or get_command(build_app(facts_only=False))).commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def get_flags(command):
    return {
        flag
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag[0] == "-"
    }


def extract_first_sentence(text):
    return re.split(r"(?<=\.) (?=[A-Z])", " ".join(text.split()))[0]


def format_usage(name, command):
    words, optional = [name], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            argument = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
            words.append(argument if parameter.required else f"[{argument}]")
        elif parameter.opts[0] not in SHARED_FLAGS:
            (words if parameter.required else optional).append(
                "/".join(parameter.opts + parameter.secondary_opts)
            )
    return " ".join([*words, f"[{' '.join(optional)}]"] if optional else words)


def render_command_list():
    groups = {}
    for name, command in iter_commands():
        shared_flags = tuple(flag for flag in SHARED_FLAGS if flag in get_flags(command))
        groups.setdefault(shared_flags, []).append(
            f"- `{format_usage(name, command)}`: {extract_first_sentence(command.help)}"
        )
    return "\n\n".join(
        "\n".join([f"With `[{' '.join(shared_flags)}]`:" if shared_flags else "Others:", "", *lines])
        for shared_flags, lines in sorted(groups.items(), key=lambda group: -len(group[0]))
    )


def render_limit_list():
    """Render each limit with the first sentence of its docstring."""
    lines = []
    for assignment, docstring in pairwise(ast.parse(inspect.getsource(limits)).body):
        if isinstance(assignment, ast.Assign):
            description = extract_first_sentence(docstring.value.value)
            lines.append(f"- {getattr(limits, assignment.targets[0].id):,}: {description}")
    return "\n".join(lines)


def render_reference_page():
    lists = {"commands": render_command_list(), "limits": render_limit_list()}
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{lists[match[1]]}\n<!-- end -->",
        REFERENCE_PAGE.read_text(encoding="utf-8"),
        flags=re.S,
    )


def format_annotation(annotation):
    """Return `annotation` as source text without module paths, identically on every Python version."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, str | ForwardRef):
        return getattr(annotation, "__forward_arg__", annotation)
    if annotation in (None, NoneType, ...):
        return "..." if annotation is ... else "None"
    if isinstance(annotation, list):
        return f"[{', '.join(map(format_annotation, annotation))}]"
    if origin is Annotated:
        return format_annotation(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(format_annotation, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    return origin.__name__ + format_annotation(list(arguments)) if arguments else annotation.__name__


class SourceText(str):
    """Text that `inspect.Parameter` prints without quotation marks."""

    __repr__ = str.__str__


def format_default(value):
    """Return a literal default as source text, and any other object as an ellipsis."""
    return repr(value) if isinstance(value, str | int | float | tuple | list | dict | None) else "..."


def format_signature(name, function):
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.name == "self":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and not any(text[0] == "*" for text in parameters):
            parameters.append("*")
        if parameter.annotation is not parameter.empty:
            parameter = parameter.replace(annotation=SourceText(format_annotation(parameter.annotation)))
        if parameter.default is not parameter.empty:
            parameter = parameter.replace(default=SourceText(format_default(parameter.default)))
        parameters.append(str(parameter))
    has_result = not inspect.isclass(function) and signature.return_annotation is not signature.empty
    result = f" -> {format_annotation(signature.return_annotation)}" if has_result else ""
    text = f"{name}({', '.join(parameters)}){result}"
    if len(text) > MAX_SIGNATURE_LENGTH:
        text = "\n".join([f"{name}(", *(f"    {parameter}," for parameter in parameters), f"){result}"])
    return f"```py\n{text}\n```"


def format_docstring_section(match):
    """Return a Google-style section as a Markdown list, or as a paragraph if it describes the result."""
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}\n\n"
    entries = [" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", body)]
    items = [re.sub(r"^([\w*, ]+):", r"`\1`:", entry) for entry in entries]
    return f"**{title}:**\n\n" + "".join(f"- {item}\n" for item in items) + "\n"


def format_docstring(member):
    """Return the docstring as Markdown. A class does not inherit one, and a generated one is omitted."""
    if inspect.isclass(member) and (member.__doc__ or f"{member.__name__}(").startswith(
        f"{member.__name__}("
    ):
        return ""
    return DOCSTRING_SECTION.sub(format_docstring_section, f"{inspect.getdoc(member) or ''}\n").strip()


def read_field_docstrings(cls):
    """Return the string literal that follows each annotated attribute of `cls`, by attribute name."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    return {
        assignment.target.id: " ".join(docstring.value.value.split())
        for assignment, docstring in pairwise(definition.body)
        if isinstance(assignment, ast.AnnAssign) and isinstance(docstring, ast.Expr)
    }


def format_fields(cls):
    """Return a list of the fields that `cls` declares, with the defaults of those that a caller can set."""
    annotations = {name: hint for name, hint in inspect.get_annotations(cls).items() if name[0] != "_"}
    annotations = {name: annotations[name] for name in PUBLIC_FIELDS.get(cls.__name__, annotations)}
    descriptions = read_field_docstrings(cls) if annotations else {}
    defaults = {}
    if issubclass(cls, BaseModel):
        fields = cls.model_fields
        descriptions |= {name: field.description for name, field in fields.items() if field.description}
        if cls is beliefkit.Claim:
            defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
    elif dataclasses.is_dataclass(cls):
        defaults = {
            field.name: field.default
            for field in dataclasses.fields(cls)
            if not (field.default is field.default_factory is dataclasses.MISSING)
        }
    lines = []
    for name, annotation in annotations.items():
        default = f" = {format_default(defaults[name])}" if name in defaults else ""
        field_text = f"`{name}: {format_annotation(annotation)}{default}`"
        lines.append(f"- {field_text} {descriptions.get(name, '')}".rstrip())
    return "\n".join(lines)


def list_public_members(cls):
    """Return the public methods and properties that beliefkit defines on `cls`, in definition order."""
    return {
        name: getattr(cls, name)
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("beliefkit")
        for name in vars(base)
        if not name.startswith(("_", "model_"))
        and name not in INTERNAL_METHODS
        and isinstance(getattr(cls, name, None), FunctionType | property | cached_property)
    }


def render_entry(title, *paragraphs):
    return "\n\n".join([f"### `{title}`", *filter(None, paragraphs)])


def render_callable(title, member):
    if isinstance(member, property | cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        result_type = format_annotation(inspect.signature(getter).return_annotation)
        return render_entry(title, f"A property of type `{result_type}`.", format_docstring(member))
    return render_entry(title, format_signature(title.rpartition(".")[2], member), format_docstring(member))


def render_members(prefix, members):
    return [render_callable(f"{prefix}.{name}", member) for name, member in members.items()]


def render_class(cls, prefix=""):
    base = cls.__bases__[0]
    inherits_fields = base.__module__.startswith("beliefkit") and inspect.get_annotations(base)
    base_note = f"It has the fields of `{base.__name__}`, and these:" if inherits_fields else ""
    entry = render_entry(prefix + cls.__name__, format_docstring(cls), base_note, format_fields(cls))
    return "\n\n".join([entry, *render_members(cls.__name__, list_public_members(cls))])


def get_result_class(function):
    """Return the class that `function` returns, or the item class if it returns a collection."""
    annotation = inspect.signature(function).return_annotation
    return (get_args(annotation) or [annotation])[0]


def render_store_sections():
    store_members = list_public_members(beliefkit.Store)
    shared_members = {
        name: member for name, member in store_members.items() if hasattr(beliefkit.FactStore, name)
    }
    local_members = {name: member for name, member in store_members.items() if name not in shared_members}
    with beliefkit.Store(":memory:") as store:
        token_members = {name: getattr(type(store.tokens), name) for name in ("create", "list", "revoke")}
    return {
        "Opening a store": [
            *(
                render_callable(f"beliefkit.{name}", getattr(beliefkit, name))
                for name in ("Store", "connect", "connect_async")
            ),
            *(
                render_entry(f"beliefkit.{cls.__name__}", format_docstring(cls))
                for cls in (beliefkit.FactStore, beliefkit.AsyncFactStore)
            ),
        ],
        "Methods of every store": [
            *render_members("store", shared_members),
            *render_members("store.tokens", token_members),
        ],
        "Methods of `Store` only": render_members("Store", local_members),
    }


def import_names(names_by_module):
    """Yield the module path and the object for each name in `names_by_module`."""
    for module_path, names in names_by_module.items():
        yield from ((module_path, getattr(import_module(module_path), name)) for name in names)


def render_python_reference():
    exported = [getattr(beliefkit, name) for name in beliefkit.__all__]
    sections = {
        **render_store_sections(),
        "Combining tables": [
            render_callable("beliefkit.combine", beliefkit.combine),
            render_class(get_result_class(beliefkit.combine)),
        ],
        "Results": [
            render_class(cls)
            for cls in (getattr(results, name) for name in results.__all__)
            if inspect.isclass(cls) and inspect.get_annotations(cls)
        ],
        "Errors": [
            render_entry(
                f"beliefkit.{cls.__name__}",
                format_docstring(cls),
                f"Inherits from {' and '.join(f'`{base.__name__}`' for base in cls.__bases__)}.",
            )
            for cls in exported
            if inspect.isclass(cls) and issubclass(cls, Exception)
        ],
        "Agent frameworks": [
            render_callable(f"{path}.{cls.__name__}", cls) for path, cls in import_names(INTEGRATION_NAMES)
        ],
        **{
            title: [render_class(cls, f"{path}.") for path, cls in import_names(names)]
            for title, names in EXTENSION_NAMES.items()
        },
        "SoBA": [
            *render_members(
                "beliefkit.soba", {name: getattr(beliefkit.soba, name) for name in beliefkit.soba.__all__}
            ),
            render_entry("run_suite(**settings)", format_docstring(RunOptions), format_fields(RunOptions)),
            render_class(get_result_class(beliefkit.soba.run_suite)),
            render_entry("Trial", format_fields(get_result_class(beliefkit.soba.list_trials))),
        ],
    }
    return "\n\n".join(
        "\n\n".join([f"## {title}", *entries]) for title, entries in sections.items() if entries
    )


def build_python_page():
    introduction, marker, _ = PYTHON_PAGE.read_text(encoding="utf-8").partition("<!-- python -->\n")
    return f"{introduction}{marker}{render_python_reference()}\n<!-- end -->\n"


if __name__ == "__main__":
    PYTHON_PAGE.write_text(build_python_page(), encoding="utf-8")
    REFERENCE_PAGE.write_text(render_reference_page(), encoding="utf-8")

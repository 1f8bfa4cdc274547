"""Render the OpenAPI document as a self-contained page that can send requests."""

import json
import re
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import urlencode

from beliefkit.common.html_renderer import render_template

JsonObject = dict[str, Any]


class Field(NamedTuple):
    name: str
    schema: JsonObject
    required: bool


def render_api_page(document: JsonObject) -> str:
    schemas = document["components"]["schemas"]
    sections = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tag = operation.get("tags", ["Other"])[0]
            sections[tag].append({"method": method.upper(), **_describe_operation(path, operation, schemas)})
    request_types = {entry["takes"] for section in sections.values() for entry in section}
    return render_template(
        "beliefkit.server",
        "api.html",
        version=document["info"]["version"],
        sections=sections,
        records={name: _list_fields(schema) for name, schema in schemas.items() if name not in request_types},
        type_of=_format_type,
    )


def _describe_operation(path: str, operation: JsonObject, schemas: JsonObject) -> JsonObject:
    content = operation.get("requestBody", {}).get("content", {})
    body = content.get("application/json", {}).get("schema", {})
    body_fields = _list_fields(schemas[_format_type(body)] if "$ref" in body else body)
    url_fields = [
        Field(parameter["name"], parameter["schema"], parameter.get("required", False))
        for parameter in operation.get("parameters", ())
    ]
    response = operation["responses"].get("200", {}).get("content", {}).get("application/json", {})
    examples = _collect_examples(url_fields)
    url = re.sub(r"\{(\w+)\}", lambda match: examples.pop(match[1]), path)
    return {
        "path": path,
        "url": f"{url}?{urlencode(examples, safe='/')}" if examples else url,
        "summary": operation.get("description") or operation["summary"],
        "fields": [*url_fields, *body_fields],
        "body": json.dumps(_collect_examples(body_fields), indent=2) if body else None,
        "takes": _format_type(body),
        "takes_file": "application/octet-stream" in content,
        "returns": _format_type(response["schema"]) if response.get("schema") else None,
    }


def _list_fields(schema: JsonObject) -> list[Field]:
    properties = schema.get("properties", {})
    return [Field(name, field, name in schema.get("required", ())) for name, field in properties.items()]


def _collect_examples(fields: list[Field]) -> JsonObject:
    return {field.name: field.schema["examples"][0] for field in fields if "examples" in field.schema}


def _format_type(schema: JsonObject) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(_format_type, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    return f"{_format_type(schema['items'])}[]" if "items" in schema else schema.get("type", "any")

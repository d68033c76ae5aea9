"""Writes src/wirecheck/wire/apis/derived.tsv: the forms of a request that the schemas, the SDKs and real traffic have.

    python scripts/generate_forms.py [--check]

It reads OpenAI's specification and the recordings from ../shared, and the types of the installed SDKs. It copies no
text from them: a row has a field's name, a value that is null, empty or one of an enumeration, and a count.

A refusal counts against a server only where the vendor's own service is known to take the form. `basis` says why:

    recorded  The vendor answered a request with it, or a real client sends it.
    typed     The schema and the SDK both allow it, and real traffic has the field.
    rule      The vendor's rules for schemas or turns allow it.
    listed    An earlier release held servers to it. It keeps its name.
    schema    Nothing shows it. The form is sent as a part of params.schema_only, where a refusal is no fault.
"""

import argparse
import collections.abc
import json
import re
import sys
import types
import typing
from collections import Counter
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path

import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from wirecheck.probes.generated.derived import has_order, keyword_example, schemas_at
from wirecheck.wire.apis.anthropic.forms import SITES as ANTHROPIC_SITES
from wirecheck.wire.apis.chat.forms import SITES as CHAT_SITES
from wirecheck.wire.apis.derived import (
    ABSENT,
    MARKER,
    ORDER,
    OUTPUT_SCHEMA,
    TOOL_ROOT,
    TOOL_SCHEMA,
    FormRow,
    field_form,
)
from wirecheck.wire.apis.forms import objects_at
from wirecheck.wire.apis.responses.forms import SITES as RESPONSES_SITES
from wirecheck.wire.modes import MODES
from wirecheck.wire.schemawords import has_value_like, kind_of_value

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
TABLE = ROOT / "src/wirecheck/wire/apis/derived.tsv"
SITES = {"chat": CHAT_SITES, "responses": RESPONSES_SITES, "anthropic": ANTHROPIC_SITES}
SPEC_NAMES = {"chat": "CreateChatCompletionRequest", "responses": "CreateResponse"}
SDK_TYPES = {
    "chat": CompletionCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
    "anthropic": MessageCreateParamsBase,
}
ROUTES = {"completions": "chat", "responses": "responses", "messages": "anthropic"}
VENDORS = ("api.openai.com", "api.anthropic.com")

# Which forms are sent, as patterns over API/SITE/FIELD=VALUE. Any field may be null, absent or at its default.

ENTERED = ("metadata", "logit_bias", "stream_options", "reasoning", "text", "output_config", "citations", "parameters")
"""The objects that may be empty, or hold a form. Another may switch on a service by being there."""
MAY_VARY = (
    # Any other value might cost money or store something, so a new field of the schema gets none unasked.
    r".*=\[\]",
    rf".*/({'|'.join(ENTERED)})=\{{\}}",
    r".*/(instructions|system|description|stop|user|refusal|prompt_cache_key)=\"\"",
    r".*/(text\.)?verbosity=.*",
    r".*/service_tier=\"(default|standard_only)\"",
    r".*/(image/detail|phase|type|is_error|eager_input_streaming|truncation|reasoning\.summary)=.*",
    r".*/status=\"(completed|incomplete|failed)\"",
    r".*/(stream_options\.include_obfuscation|parallel_tool_calls)=.*",
    r".*/citations\.enabled=true",
    r".*/(disable_parallel_tool_use|defer_loading|strict)=false",
    r".*/(cache_control|prompt_cache_breakpoint|caller|format)=\{[^,]+\}",
    # A long life doubles the price of what is cached. The first tool alone is too short to be cached.
    r"anthropic/(tool/cache_control=.*1h|system_text/cache_control=.*5m).*",
)
LEFT_OUT = (
    # Null means that the response is stored, or that the reply has no limit.
    r".*/(store|max_output_tokens)=.*",
    # The vendor refuses these, whatever its schema says.
    r"chat/.*/((tool_calls|content|functions|modalities)=\[\]|parallel_tool_calls=null|name=null)",
    # Each would take a further request in every mode, and real traffic has none.
    r".*/(citations=\{\}|format/description=null)|responses/format/description=.*",
    r".*/(allowed_callers=\[\]|call_id=null)",
)
TESTED_ELSEWHERE = (
    # Every stream of ours asks for its usage.
    r"chat/stream_options/stream_options(=\{\}|\.include_usage=.*)",
    r"chat/request/(stop|seed|top_p|presence_penalty|logit_bias)=null",
    r"responses/request/((previous_response_id|instructions)=null|include=\[\]|input=.*|model=.*)",
    r".*/request/(stream=false|logprobs=false|n=1|top_p=1|truncation=\"disabled\"|service_tier=\"auto\")",
    r".*/request/((reasoning_effort|reasoning\.effort|reasoning\.context)=\".*|temperature=1|parallel_tool_calls=false)",
    r"chat/(tool/strict=(false|absent)|assistant/((refusal|audio|function_call|tool_calls)=null|content=.*))",
    r"responses/(tool/strict=false|(user|assistant)/type=.*|user/phase=.*|assistant/phase=\"final_answer\")",
    r"responses/(image/image_url|file/(file_data|filename)|call/status=\"completed\")(=.*)?",
    r".*/(image/detail=\"low\"|format/(strict|schema)=.*)",
    r"anthropic/(result/content=\"\"|tool/strict=absent)",
)
BORROWED = {"system_text": (MARKER, '{"type":"ephemeral"}'), "user_text": (MARKER, '{"type":"ephemeral"}')}
"""What clients put into a chat request for the gateways that lead to Anthropic's models."""
LISTED = {
    r".*/(?:text\.)?verbosity=\"(\w+)\"": r"verbosity_\1",
    r"chat/request/(n|logprobs|frequency_penalty|reasoning_effort|stream_options)=null": r"null_\1",
    r"chat/request/max_completion_tokens=null": "null_max_completion_tokens",
    r"responses/request/(top_p|metadata|parallel_tool_calls|reasoning|include|truncation)=null": r"null_\1",
    r".*/service_tier=\"default\"": "service_tier_default",
    r".*/stream_options.include_obfuscation=false": "no_obfuscation",
    r".*/reasoning.summary=\"(auto|detailed)\"": r"reasoning_summary_\1",
    r".*/truncation=\"auto\"": "truncation_auto",
    r".*/background=false": "background_false",
    r".*/instructions=\"\"": "empty_instructions",
    r"responses/request/tools=\[\]": "empty_tools",
    r".*/image/detail=\"(auto|high)\"": r"image_detail_\1",
    r"chat/image/detail=absent": "no_image_detail",
    r"(?:chat|responses)/tool/(description|strict)=null": r"null_\1",
    r"(?:chat|responses)/tool/description=\"\"": "blank_description",
    r".*/tool/parameters=\{\}": "empty_parameters",
    r"responses/tool/parameters=null": "null_parameters",
    r"responses/tool/strict=absent": "no_strict",
    r"anthropic/system_text/cache_control=\{\"type\":\"ephemeral\"\}": "cached_system",
    r".*/tool/cache_control=\{\"type\":\"ephemeral\"\}": "cached_tools",
    r"anthropic/tool/type=\"custom\"": "typed_tool",
    r".*/eager_input_streaming=true": "eager_input",
    r".*/is_error=true": "failed_result",
}
LISTED_NAMES = {
    "tool_type_number": "tool_number",
    "tool_max_length_large": "tool_large_length",
    "tool_maximum_huge": "tool_safe_integer",
    "tool_additional_properties": "tool_map",
    "tool_required_empty": "tool_none_required",
    "output_type_number": "output_number",
    "output_format_date": "output_format",
    "assistant_after_start": "assistant_first",
    "assistant_after_assistant": "consecutive_assistant",
}


def is_any(patterns, key):
    return any(re.fullmatch(pattern, key) for pattern in patterns)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def snake(text):
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()).strip("_")


# Real traffic.


@cache
def requests_to(api):
    """Pairs of a body and whether the vendor takes it."""
    found = []
    for name in ("exchanges.jsonl", "messages.jsonl"):
        for line in (SHARED / "traffic" / name).read_bytes().splitlines():
            exchange = json.loads(line)
            route = exchange["request"]["url"].partition("?")[0].rpartition("/")[2]
            if ROUTES.get(route) == api and exchange["response"]["status"] == 200 and exchange["request"]["body"]:
                found.append((json.loads(exchange["request"]["body"]), exchange["provider"] in VENDORS))
    for path in sorted((SHARED / "clients").glob("*.json")):
        for sent in json.loads(path.read_text("utf-8")).values():
            if (
                isinstance(sent, dict)
                and "body" in sent
                and api == ("chat" if "messages" in sent["body"] else "responses")
            ):
                found.append((sent["body"], True))
    return found


@cache
def prompts_to(api):
    return [(MODES[api].dialect.decode(body, with_forms=False), taken) for body, taken in requests_to(api)]


def counted(row, is_in, recorded):
    holders = [taken for request, taken in recorded if is_in(request)]
    return row._replace(uses=len(holders), basis="recorded" if any(holders) else row.basis)


# The schemas. A type of an SDK is read as the JSON Schema that it stands for.


@cache
def spec():
    return json.loads((SHARED / "spec/openapi.json").read_text("utf-8"))["components"]["schemas"]


def alternatives(node):
    """The plain schemas that a value may fit."""
    if not isinstance(node, dict):
        return alternatives_of_type(node)
    if "$ref" in node:
        found = alternatives(spec()[node["$ref"].rpartition("/")[2]])
    elif "allOf" in node:
        parts = [each for part in node["allOf"] for each in alternatives(part)]
        properties = {name: value for each in parts for name, value in each.get("properties", {}).items()}
        required = [name for each in parts for name in each.get("required", ())]
        found = [{"type": "object", "properties": properties, "required": required}]
    else:
        found = [each for part in node.get("anyOf", node.get("oneOf", ())) for each in alternatives(part)] or [node]
    return [*found, {"type": "null"}] if node.get("nullable") else found


@cache
def alternatives_of_type(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return [each for argument in arguments for each in alternatives_of_type(argument)]
    if origin in (typing.Required, typing.Annotated):
        return alternatives_of_type(arguments[0])
    if origin is typing.Literal:
        return [{"enum": list(arguments)}]
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return [{"type": "array", "items": arguments[0]}]
    if typing_extensions.is_typeddict(kind):
        hints = typing.get_type_hints(kind, include_extras=True)
        required = [name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required]
        return [{"type": "object", "properties": hints, "required": required}]
    plain = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object", type(None): "null"}
    return [{"type": plain.get(origin or kind, "any")}]


def objects_of(node):
    for each in alternatives(node):
        if each.get("type") == "array":
            yield from objects_of(each.get("items", {}))
        elif "properties" in each:
            yield each


def objects_at_place(root, place):
    found = list(objects_of(root))
    for step in place:
        if isinstance(step, str):
            found = [
                inner for each in found if step in each["properties"] for inner in objects_of(each["properties"][step])
            ]
        else:
            found = [each for each in found if all(value in choices(each, name) for name, value in step.items())]
    # Anthropic's other tools have no input_schema, and run at the vendor.
    return [each for each in found if "input_schema" in each["properties"]] or found


def choices(holder, name):
    field = holder["properties"].get(name)
    return [value for each in (alternatives(field) if field else ()) for value in each.get("enum", ())]


def values_of(node):
    """Each value that needs no content of our own, with whether it is the default."""
    for each in alternatives(node):
        empty = {"null": None, "string": "", "array": [], "object": {}}
        if "enum" in each:
            values = each["enum"]
        elif each.get("type") == "boolean":
            values = [False, True]
        elif each.get("required"):
            values = list(markers_of(each))
        elif each.get("type") in empty:
            values = [empty[each["type"]]]
        else:
            values = [each["default"]] if each.get("default") is not None else []
        yield from ((compact(value), "default" in each and value == each["default"]) for value in values)


def markers_of(holder):
    """An object whose required fields have one value each, alone and with each value of another field."""
    required = {name: choices(holder, name) for name in holder["required"]}
    if all(len(values) == 1 for values in required.values()):
        plain = {name: values[0] for name, values in required.items()}
        yield plain
        for name in holder["properties"]:
            yield from (plain | {name: value} for value in choices(holder, name) if name not in plain)


def fields_of(holders, replaced, prefix=""):
    """Maps each field and value to whether it is the default. It goes into the objects that may be empty."""
    found = {}
    for holder in holders:
        for name, node in holder["properties"].items():
            path = prefix + name
            if name in holder.get("required", ()) and path not in replaced:
                continue
            found |= {(path, value): is_default for value, is_default in values_of(node)}
            if path in replaced and name not in holder.get("required", ()):
                found[path, ABSENT] = False
            if path in ENTERED and path not in replaced:
                inner = [each for each in alternatives(node) if "properties" in each and not each.get("required")]
                found |= fields_of(inner, replaced, f"{path}.")
    return found


def field_rows(api, site_name, site):
    typed = fields_of(objects_at_place(SDK_TYPES[api], site.place), site.replaces)
    specified = (
        fields_of(objects_at_place(spec()[SPEC_NAMES[api]], site.place), site.replaces) if api in SPEC_NAMES else typed
    )
    candidates = typed | specified
    if api == "chat" and site_name in BORROWED:
        candidates[BORROWED[site_name]] = False
    # Clients write null for whatever is not set, and leave out what the schema demands.
    candidates = {(path, "null"): False for path, _ in specified} | candidates
    candidates = {(path, ABSENT): False for path in site.replaces} | candidates
    for (path, value), is_default in sorted(candidates.items()):
        key = f"{api}/{site_name}/{path}={value}"
        needs_stream = path.startswith("stream_options") and (path, value) != ("stream_options", "null")
        if needs_stream != (site_name == "stream_options") or (value == ABSENT and not site.place):
            continue
        is_idle = is_default or value in ("null", ABSENT)
        if is_any(LEFT_OUT + TESTED_ELSEWHERE, key) or not (is_idle or is_any(MAY_VARY, key)):
            continue
        *outer, field = path.split(".")
        is_used = any(field in each for body, _ in requests_to(api) for each in objects_at(body, (*site.place, *outer)))
        is_typed = (path, value) in typed and (path, value) in specified
        # The services refuse many an empty value, and their models differ in the values of a setting.
        is_safe = value in ("null", ABSENT) or is_default or path == MARKER
        is_known = is_typed and is_safe and (is_used or path == MARKER)
        row = FormRow("", api, site_name, path, value, "typed" if is_known else "schema", 0)
        row = counted(row, field_form(row, site).is_in, requests_to(api))
        if listed := next(
            (found.expand(name) for each, name in LISTED.items() if (found := re.fullmatch(each, key))), ""
        ):
            yield row._replace(name=listed, basis="listed" if row.basis == "schema" else row.basis)
        elif (
            row.uses
            or (path, value) in specified
            or (api == "chat" and (path == MARKER or (value == "null" and is_used)))
        ):
            yield row._replace(name=field_name(row))


def field_name(row):
    words = {'""': "empty", "[]": "empty_list", "{}": "empty_object"}
    value = words.get(row.value) or re.sub(r'"\w+":', "", row.value)
    site = "" if row.site in ("request", "stream_options") else row.site
    # One name is one part of one probe, and a form may be proven in one API alone.
    return snake(f"{row.apis if row.basis == 'schema' else ''} {site} {row.field} {value}")


# JSON Schema's keywords, each with a schema of our own that it can stand in, and its small and large values.

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
LIST, OBJECT = {"type": "array", "items": TEXT}, {"type": "object", "properties": {"w": TEXT}}
# Servers that compile a grammar refuse far smaller bounds than those that would exhaust them.
LARGE, SAFE_INTEGER = 4096, 2**53 - 1
IN_STRICT_SCHEMAS = [
    ("type", {}, ["number", "boolean", ["string", "null"]]),
    ("const", TEXT, ["k"]),
    ("enum", INTEGER, [[1, 2]]),
    ("enum", {"type": "boolean"}, [[True]]),
    ("enum", TEXT, [["k", ""], list("abcdefghijklmnopqrstuvwx")]),
    ("format", TEXT, ["date", "date-time", "uuid", "email"]),
    ("pattern", TEXT, [r"^\w+\d$", "[a-z]"]),
    ("minLength", TEXT, [1]),
    ("maxLength", TEXT, [9, LARGE]),
    ("minimum", INTEGER, [0, -1]),
    ("maximum", INTEGER | {"minimum": -SAFE_INTEGER}, [SAFE_INTEGER]),
    ("maximum", NUMBER, [0.5]),
    ("exclusiveMinimum", NUMBER, [0]),
    ("exclusiveMaximum", INTEGER, [9]),
    ("multipleOf", INTEGER, [2]),
    ("minItems", LIST, [1]),
    ("maxItems", LIST, [2, LARGE]),
    ("description", TEXT, [""]),
]
UNPROVEN_IN_STRICT_SCHEMAS = [
    ("type", {}, ["null", ["string", "integer"]]),
    ("enum", {"type": ["string", "null"]}, [["k", None]]),
]
IN_TOOLS = [
    *UNPROVEN_IN_STRICT_SCHEMAS,
    ("type", {}, ["object"]),
    ("const", {}, [True]),
    ("enum", {}, [["k", 1]]),
    ("format", TEXT, ["uri"]),
    ("format", INTEGER, ["int64"]),
    ("pattern", TEXT, ["^(?!x).+$"]),
    ("default", TEXT, ["k", None]),
    ("default", LIST, [[]]),
    ("examples", TEXT, [["k"]]),
    ("deprecated", TEXT, [True]),
    ("readOnly", TEXT, [True]),
    ("nullable", TEXT, [True]),
    ("$comment", TEXT, ["k"]),
    ("contentEncoding", TEXT, ["base64"]),
    ("oneOf", {}, [[TEXT, {"type": "boolean"}]]),
    ("allOf", {}, [[TEXT]]),
    ("not", TEXT, [{"const": "k"}]),
    ("if", TEXT | {"then": {"minLength": 1}, "else": {}}, [{"const": "k"}]),
    ("items", {"type": "array"}, [{}]),
    ("prefixItems", LIST, [[INTEGER]]),
    ("contains", LIST, [TEXT]),
    ("uniqueItems", LIST, [True]),
    ("additionalProperties", {"type": "object"}, [TEXT, True, {}]),
    ("propertyNames", {"type": "object"}, [TEXT]),
    ("patternProperties", {"type": "object"}, [{"^k": TEXT}]),
    ("minProperties", {"type": "object"}, [1]),
    ("unevaluatedProperties", {"type": "object"}, [False]),
    ("dependentRequired", {"type": "object"}, [{"w": ["v"]}]),
    ("required", {"type": "object", "properties": {}}, [[]]),
    ("$ref", {}, ["#/properties/v"]),
]
AT_THE_TOP = [
    ("$schema", {}, ["http://json-schema.org/draft-07/schema#"]),
    ("title", {}, ["K"]),
    ("required", {}, [[]]),
    ("additionalProperties", {}, [True]),
    ("definitions", {"properties": {"old": {"$ref": "#/definitions/w"}}}, [{"w": TEXT}]),
]
UNPROVEN_IN_TOOLS = [("items", {"type": "array"}, [True])]


def keyword_rows():
    tables = [
        (TOOL_SCHEMA, "tool", IN_STRICT_SCHEMAS + IN_TOOLS, "rule"),
        (TOOL_SCHEMA, "tool", UNPROVEN_IN_TOOLS, "schema"),
        (TOOL_ROOT, "tool_top", AT_THE_TOP, "rule"),
        (OUTPUT_SCHEMA, "output", IN_STRICT_SCHEMAS, "rule"),
        (OUTPUT_SCHEMA, "output", UNPROVEN_IN_STRICT_SCHEMAS, "schema"),
    ]
    recorded = [pair for api in SITES for pair in prompts_to(api)]
    for site, stem, table, basis in tables:
        schemas = [(schemas_at(site, prompt), taken) for prompt, taken in recorded]
        for keyword, host, value in ((keyword, host, value) for keyword, host, values in table for value in values):
            name = snake(f"{stem} {keyword} {kind_of_value(keyword, value)}")
            row = FormRow(
                LISTED_NAMES.get(name, name), " ".join(SITES), site, keyword, compact(host | {keyword: value}), basis, 0
            )
            yield counted(row, lambda found, row=row: has_keyword(found, row), schemas)


def has_keyword(schemas, row):
    example = keyword_example(row)
    return any(has_value_like(node, row.field, example) for node in schemas)


# The orders of two kinds of turn.

KINDS = ("system", "developer", "user", "assistant", "call", "result")
ORDERS_TESTED_ELSEWHERE = """
    start user, system system, system user, system assistant, system end, developer user, developer assistant,
    user system, user developer, user user, user assistant, user call, user end, assistant user, assistant end,
    call result, call call, result result, result call, result assistant, result end
"""


def is_legal(api, first, second):
    if first == "start":
        return second in ("user", "assistant", "call")
    if second == "result":
        return first in ("call", "result")
    if api == "anthropic" and "developer" in (first, second):
        return False
    if first == "call":
        # Responses ties a result to its call by the id alone.
        return api == "responses" and second != "end"
    if api == "anthropic" and second == "system":
        return first in ("user", "result")
    # Responses writes the text beside a call as a message of its own, which is another form.
    return (api, first, second) != ("responses", "assistant", "call")


def order_rows():
    elsewhere = [tuple(pair.split()) for pair in ORDERS_TESTED_ELSEWHERE.split(",")]
    for first, second in product(("start", *KINDS), (*KINDS, "end")):
        apis = [api for api in SITES if is_legal(api, first, second)]
        if apis and (first, second) not in elsewhere:
            name = f"{second}_after_{first}"
            row = FormRow(LISTED_NAMES.get(name, name), " ".join(apis), ORDER, f"{first} {second}", "null", "rule", 0)
            recorded = [pair for api in apis for pair in prompts_to(api)]
            yield counted(row, lambda prompt, row=row: has_order(*row.field.split(), prompt), recorded)


def sources():
    return f"# From openai {version('openai')} and anthropic {version('anthropic')}."


def table():
    fields = [
        row for api, sites in SITES.items() for name, site in sites.items() for row in field_rows(api, name, site)
    ]
    rows = [*order_rows(), *keyword_rows(), *fields]
    doubled = [key for key, count in Counter((row.name, row.apis) for row in rows).items() if count > 1]
    if doubled:
        raise ValueError(f"several forms have one name: {doubled}")
    head = ["# Made by scripts/generate_forms.py. Do not edit.", sources(), "# " + "\t".join(FormRow._fields)]
    return "\n".join([*head, *("\t".join(map(str, row)) for row in rows)]) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="Write nothing, and exit 1 if the table is not current.")
    if not parser.parse_args().check:
        TABLE.write_text(table(), "utf-8")
    elif TABLE.read_text("utf-8") != table():
        sys.exit(f"{TABLE.name} is not current: run scripts/generate_forms.py")

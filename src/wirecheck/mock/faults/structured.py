"""Output formats that are dropped, loosened or refused."""

from collections.abc import Callable

from wirecheck.mock.api.shared import unsatisfiable
from wirecheck.mock.call import Hook, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import Test, at, drops, each, fails, on_job, streamed, when
from wirecheck.mock.model.job import Job, TextPiece, Turn
from wirecheck.mock.model.values import subschemas, types_of
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.schema import schema_problem

fault = declaring("structured")

_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "minLength", "maxLength"),
)


def _asks_for(kind: str) -> Test:
    return lambda call: as_dict(call.sent.get("response_format")).get("type") == kind


def _is_loose(call: MockCall) -> bool:
    holder = as_dict(as_dict(call.sent.get("response_format")).get("json_schema"))
    return bool(holder) and not holder.get("strict")


def _loosens(change: Callable[[Json], object]) -> Hook:
    """Changes each schema below the root."""
    return on_job(lambda job: [change(part) for part in [*subschemas(job.schema)][1:]])


def _forgets(*keywords: str) -> Hook:
    return _loosens(lambda schema: [schema.pop(keyword, None) for keyword in keywords])


@fault(
    "response-format-ignored", "Drops response_format; the model puts its JSON in Markdown.", drops("response_format")
)
@on_job
def _(job: Job) -> None:
    job.fences_json = True


fault(
    "json-object-ignored",
    "Drops JSON mode, and keeps schemas.",
    when(_asks_for("json_object"), drops("response_format")),
)
fault(
    "json-schema-ignored",
    "Drops a schema, and keeps JSON mode.",
    when(_asks_for("json_schema"), drops("response_format")),
)
fault(
    "schema-ignored-without-strict",
    "Drops a schema unless it is strict.",
    when(_is_loose, drops("response_format")),
)
fault(
    "response-format-ignored-in-stream",
    "Drops response_format from a streamed request.",
    streamed(drops("response_format")),
)
fault(
    "json-schema-rejected",
    "Refuses json_schema with a 400; JSON mode works.",
    fails(_asks_for("json_schema"), "This type of response_format is not available."),
)
fault("schema-enum-ignored", "Does not enforce enum and const.", _forgets("enum", "const"))
fault("schema-any-of-ignored", "Does not enforce anyOf.", _forgets("anyOf"))
fault("schema-ref-ignored", "Does not follow $ref.", _forgets("$ref"))
fault("schema-pattern-ignored", "Does not enforce pattern.", _forgets("pattern"))
fault("schema-bounds-ignored", "Does not enforce bounds on numbers, strings and arrays.", _forgets(*_BOUNDS))
fault("schema-nested-ignored", "Does not enforce the properties of inner objects.", _forgets("properties", "required"))
fault(
    "schema-type-arrays-ignored",
    "Does not enforce a schema whose type is a list.",
    _loosens(lambda schema: schema.clear() if len(types_of(schema)) > 1 else None),
)
fault(
    "schema-pattern-rejected",
    "Refuses a schema that has a pattern.",
    fails(lambda call: any("pattern" in part for part in subschemas(call.job.schema)), "'pattern' is not supported."),
)


@fault("schema-in-prompt", "Puts the schema in the prompt as an instruction, and enforces nothing.")
@on_job
def _(job: Job) -> None:
    if job.schema and len(job.schema) > 1:
        order = "Answer in JSON, and in nothing else. Your answer must match this schema, key for key"
        job.turns.insert(0, Turn("system", f"{order}. {to_json_text(job.schema)}"))
        job.schema = None


@fault("unsatisfiable-schema-answered", "Answers in free text when no value fits the schema.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    schema = as_dict(as_dict(call.body.get("response_format")).get("json_schema")).get("schema")
    if isinstance(schema, dict) and not schema_problem(schema) and unsatisfiable(schema):
        del call.body["response_format"]


def _into_reasoning(message: Json) -> None:
    if message.get("content"):
        message.update(reasoning_content=message["content"], content="")


fault(
    "json-lands-in-reasoning",
    "With a schema, the JSON comes as reasoning_content and content is empty.",
    when(_asks_for("json_schema"), each(parts.messages)(_into_reasoning)),
)


@fault("response-format-blocks-tools", "With response_format, the model never chooses to call a tool.")
@on_job
def _(job: Job) -> None:
    if job.schema is not None and job.tool_choice == "auto":
        job.tool_choice = "none"


@fault("json-object-is-array", "In JSON mode, the object comes inside an array.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    if _asks_for("json_object")(call):
        for choice in call.outcome.choices:
            choice.pieces = [TextPiece("["), *choice.pieces, TextPiece("]")]

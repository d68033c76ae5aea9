"""A request to Anthropic's Messages API, validated and turned into a job."""

from collections.abc import Mapping
from typing import NamedTuple

from wirecheck.mock.api import client_tools, shared
from wirecheck.mock.api.anthropic_strict import check_strict
from wirecheck.mock.api.anthropic_turns import Marker, Transcript, blocks_of, is_marked
from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields, expect
from wirecheck.mock.call import Json
from wirecheck.mock.model.job import Job, JobTool, ModelLimits, Sampling, Turn
from wirecheck.mock.model.values import subschemas, types_of
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.schema import schema_problem

_VERSIONS = ("2023-06-01", "2026-10-21")
_SAMPLING = ("temperature", "top_p", "top_k")
_FIELDS = {
    *("model", "messages", "max_tokens", "system", "stream", "stop_sequences", "tools", "tool_choice", "thinking"),
    *("metadata", "service_tier", "output_config", "output_format", "cache_control", "container", "mcp_servers"),
    *("context_management", "inference_geo", "diagnostics", "speed", *_SAMPLING),
}
_LEAST_BUDGET = 1024
_MOST_STRICT_TOOLS = 20
_MOST_MARKERS = 4
_BILLING_BLOCK = "x-anthropic-billing-header:"


class AnthropicJob(NamedTuple):
    job: Job
    thinking: str
    """enabled, adaptive, disabled, or empty."""
    markers: list[Marker]


def read_anthropic(body: Fields, headers: Mapping[str, str], limits: ModelLimits, *, counting: bool) -> AnthropicJob:
    _check_version(body, headers)
    body.only(_FIELDS)
    job = Job(
        limits=limits, sampling=Sampling(body.decimal("temperature", 0, 1, 1.0), body.decimal("top_p", 0, 1, 1.0))
    )
    if body.integer("top_k", 0, 2**31) == 1:
        job.sampling.temperature = 0.0
    job.limit = None if counting else body.need("max_tokens").integer("max_tokens", 1, limits.output)
    body.flag("stream")
    body.one_of("service_tier", ("auto", "standard_only"))
    body.inner("metadata").only(("user_id",))
    body.inner("metadata").text("user_id", 512)
    job.stop = [expect(each, "stop_sequences", str) for each in body.array("stop_sequences")]
    if any(not each.strip() for each in job.stop):
        raise body.invalid("stop_sequences", "each must hold more than white space")
    _read_tools(job, body)
    _read_output(job, body)
    check_strict([job.schema or {}, *(tool.parameters for tool in job.tools if tool.strict)])
    thinking = _thinking(job, body)
    conversation = Transcript(_system(body))
    conversation.mark(blocks_of(body, "system"))
    conversation.read(body.need("messages").objects("messages", filled=True, longest=100_000), thinking == "enabled")
    markers = [Marker(tools=count) for count, tool in enumerate(body.objects("tools"), 1) if is_marked(tool)]
    if len(markers) + len(conversation.markers) > _MOST_MARKERS:
        raise Refusal(f"At most {_MOST_MARKERS} blocks may have cache_control.")
    conversation.mark([body])
    job.turns = conversation.turns
    return AnthropicJob(job, thinking, [*markers, *conversation.markers])


def _check_version(body: Fields, headers: Mapping[str, str]) -> None:
    if (version := headers.get("anthropic-version")) not in _VERSIONS:
        raise Refusal(f"The anthropic-version header must be {' or '.join(_VERSIONS)}.")
    for name in _SAMPLING if version == _VERSIONS[1] else ():
        if name in body:
            raise body.invalid(name, f"it does not exist in version {version}")
    if "context_management" in body and "context-management" not in headers.get("anthropic-beta", ""):
        raise body.invalid("context_management", "it needs its anthropic-beta header")


def _system(body: Fields) -> list[Turn]:
    """A client's billing block changes with each request, and is no part of the prompt."""
    if isinstance(text := body.typed("system", str, list), str):
        return [Turn("system", text)] if text else []
    for block in (blocks := blocks_of(body, "system")):
        block.need("type", "text").one_of("type", ("text",))
    turn = Turn("system")
    turn.set_parts([text for block in blocks if not (text := block.text("text")).startswith(_BILLING_BLOCK)])
    return [turn] if turn.parts else []


def _thinking(job: Job, body: Fields) -> str:
    if "thinking" not in body:
        return ""
    setting = body.inner("thinking").need("type")
    if (kind := setting.one_of("type", ("enabled", "adaptive", "disabled"))) == "enabled":
        setting.need("budget_tokens").integer("budget_tokens", _LEAST_BUDGET, (job.limit or 2**31) - 1)
        if job.sampling.temperature != 1:
            raise body.invalid("temperature", "it must be 1 while thinking is enabled")
        if job.tool_choice in ("required", "named"):
            raise body.invalid("tool_choice", "no tool can be forced while thinking is enabled")
    return kind


def _read_tools(job: Job, body: Fields) -> None:
    # The mock never runs a tool of its own.
    for tool in (each for each in body.objects("tools") if each.text("type") in ("", "custom")):
        schema = _schema(tool, "input_schema", strict=tool.flag("strict"))
        examples = "".join(map(to_json_text, tool.array("input_examples")))
        name, description = shared.read_name(tool), tool.text("description")
        job.tools.append(JobTool(name, description, schema, tool.flag("strict"), notes=examples))
    job.tools += [each for tool in body.objects("tools") for each in client_tools.anthropic_tools(tool)]
    if len({tool.name for tool in job.tools}) < len(job.tools):
        raise body.invalid("tools", "two have the same name")
    if sum(tool.strict for tool in job.tools) > _MOST_STRICT_TOOLS:
        raise body.invalid("tools", f"at most {_MOST_STRICT_TOOLS} may be strict")
    if "tool_choice" not in body:
        return
    choice = body.inner("tool_choice").need("type")
    kind = choice.one_of("type", ("auto", "none", "any", "tool"))
    job.parallel_calls = not choice.flag("disable_parallel_tool_use")
    if kind in ("any", "tool") and not body.array("tools"):
        raise body.invalid("tool_choice", "it forces a call, and there are no tools")
    if kind == "tool":
        shared.choose_tools(job, body, "tool_choice", "named", [shared.read_name(choice)])
    else:
        job.tool_choice = "required" if kind == "any" else kind


def _read_output(job: Job, body: Fields) -> None:
    config = body.inner("output_config")
    job.effort = config.one_of("effort", ("low", "medium", "high", "xhigh", "max")) or None
    for holder, name in ((body, "output_format"), (config, "format")):
        if name in holder:
            holder.inner(name).need("type").one_of("type", ("json_schema",))
            job.schema = _schema(holder.inner(name), "schema", strict=True)


def _schema(owner: Fields, field: str, *, strict: bool) -> Json:
    schema: Json = owner.need(field).typed(field, dict)
    problem = schema_problem(schema)
    if not problem and field == "input_schema" and schema.get("type") != "object":
        problem = "the root must be of type 'object'"
    if not problem and strict:
        objects = (part for part in subschemas(schema) if "object" in types_of(part))
        is_open = any(part.get("additionalProperties") is not False for part in objects)
        problem = "each object must set 'additionalProperties' to false" if is_open else shared.unsatisfiable(schema)
    if problem:
        raise owner.invalid(field, problem)
    return schema

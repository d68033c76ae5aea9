"""The parts of a request that Chat Completions and Responses have in common."""

import re

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.call import Json
from wirecheck.mock.model.cues import Cues
from wirecheck.mock.model.images import BadImage, image_tokens
from wirecheck.mock.model.job import Job, JobMedia, JobTool, ModelLimits, Sampling
from wirecheck.mock.model.values import Unsatisfiable, Writer, subschemas, types_of
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.schema import schema_errors, schema_problem

COMMON_FIELDS = frozenset(
    """model stream stream_options temperature top_p top_logprobs presence_penalty frequency_penalty tools tool_choice
    parallel_tool_calls store metadata user safety_identifier service_tier moderation prompt_cache_key
    prompt_cache_retention prompt_cache_options""".split()  # noqa: SIM905
)
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
VERBOSITIES = ("low", "medium", "high")
MOST_TOOLS = 128

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w-]+=[\w-]+)*;base64,[\w+/=\s-]+")


def read_common(body: Fields, limits: ModelLimits) -> Job:
    for name in ("user", "prompt_cache_key"):
        body.text(name)
    for name in ("store", "stream"):
        body.flag(name)
    body.text("safety_identifier", 64)
    body.one_of("service_tier", ("auto", "default", "flex", "scale", "priority", "fast", "ultrafast"))
    body.one_of("prompt_cache_retention", ("in_memory", "24h"))
    metadata = body.inner("metadata")
    for key in metadata.values:
        metadata.text(key, 512)
    options = body.inner("stream_options")
    options.only(("include_usage", "include_obfuscation", "reasoning_summary_delivery"))
    for name in ("include_usage", "include_obfuscation"):
        options.flag(name)
    if "stream_options" in body and not body.flag("stream"):
        raise body.invalid("stream_options", "it is allowed only when 'stream' is true", None)
    sampling = Sampling(
        temperature=body.decimal("temperature", 0, 2, 1.0),
        top_p=body.decimal("top_p", 0, 1, 1.0),
        presence_penalty=body.decimal("presence_penalty", -2, 2, 0.0),
        frequency_penalty=body.decimal("frequency_penalty", -2, 2, 0.0),
    )
    return Job(sampling=sampling, limits=limits, parallel_calls=body.flag("parallel_tool_calls", default=True))


def read_name(owner: Fields) -> str:
    if not _NAME.fullmatch(name := owner.need("name").text("name")):
        raise owner.invalid("name", f"it must match the pattern '^{_NAME.pattern}$'")
    return name


def read_function(function: Fields, *, strict_if_possible: bool = False) -> JobTool:
    name, parameters = read_name(function), function.typed("parameters", dict) or {}
    problem = _schema_problem(parameters, strict=function.flag("strict"))
    if problem:
        message = f"Invalid schema for function '{name}': {problem}."
        raise Refusal(message, function.at("parameters"), "invalid_function_parameters")
    strict = function.flag("strict", default=strict_if_possible and not _schema_problem(parameters, strict=True))
    return JobTool(name, function.text("description"), parameters, strict)


def read_custom_tool(custom: Fields) -> JobTool:
    form = custom.inner("format")
    grammar = form.text("definition") or form.inner("grammar").text("definition")
    return JobTool(read_name(custom), custom.text("description"), {}, custom=True, notes=grammar)


def choose_tools(job: Job, body: Fields, field: str, choice: str, names: list[str] | None = None) -> None:
    for name in names or ():
        if all(tool.name != name for tool in job.tools):
            raise body.invalid(field, f"no tool is named {name[:80]!r}")
    job.tool_choice, job.allowed_tools = choice, names


def read_format(job: Job, form: Fields, holder: Fields) -> None:
    """`holder` has the name and schema: Chat Completions nests them, and Responses does not."""
    kind = form.need("type").one_of("type", ("text", "json_object", "json_schema"))
    if kind == "json_object":
        if not any("json" in turn.text.lower() for turn in job.turns):
            raise Refusal(f"To use '{form.path}' of type 'json_object', a message must mention JSON.", form.path)
        job.schema = {"type": "object"}
    elif kind == "json_schema":
        name, job.schema = read_name(holder), holder.typed("schema", dict) or {"type": "object"}
        if problem := _schema_problem(job.schema, strict=holder.flag("strict")) or unsatisfiable(job.schema):
            raise Refusal(f"Invalid schema for {form.path} '{name}': {problem}.", form.path, "invalid_json_schema")


def read_image(owner: Fields, field: str) -> JobMedia:
    """An address is taken on trust: the mock fetches nothing."""
    detail = owner.one_of("detail", ("auto", "low", "high", "original"))
    url = owner.need(field).text(field)
    if url.startswith(("http://", "https://")):
        return JobMedia("image", url)
    if not _mime_type(url).startswith("image/"):
        raise owner.invalid(field, "expected an address, or a base64 data URL with an image type")
    image = embedded_image(owner, field, url)
    return image._replace(tokens=None) if detail == "low" else image


def embedded_image(owner: Fields, field: str, data_url: str) -> JobMedia:
    try:
        return JobMedia("image", data_url, image_tokens(data_url.partition(",")[2]))
    except BadImage:
        raise owner.invalid(field, "it is not a whole PNG, JPEG, GIF or WebP image", "image_parse_error") from None


def read_file(owner: Fields) -> JobMedia:
    if reference := owner.text("file_id") or owner.text("file_url"):
        return JobMedia("file", reference)
    data = owner.need("file_data").text("file_data")
    if _mime_type(data).partition("/")[0] not in ("application", "text"):
        raise owner.invalid("file_data", "expected a base64 data URL with a document type, such as application/pdf")
    return JobMedia("file", data)


def read_audio(owner: Fields) -> JobMedia:
    owner.need("data", "format").one_of("format", ("wav", "mp3"))
    return JobMedia("audio", owner.text("data"))


def _mime_type(url: str) -> str:
    match = _DATA_URL.fullmatch(url)
    return match[1] if match else ""


def _schema_problem(schema: Json, *, strict: bool) -> str | None:
    if not schema:
        return None
    if problem := schema_problem(schema):
        return problem
    if types_of(schema) not in ([], ["object"]):
        return "the root must be of type 'object'"
    if not strict:
        return None
    for part in subschemas(schema):
        if "object" in types_of(part):
            if part.get("additionalProperties") is not False:
                return "each object must set 'additionalProperties' to false"
            if optional := [name for name in as_dict(part.get("properties")) if name not in part.get("required", ())]:
                return f"'required' must list every property, and lacks '{optional[0]}'"
    return unsatisfiable(schema)


def unsatisfiable(schema: Json) -> str | None:
    try:
        errors = schema_errors(schema, Writer(schema, Cues(), 0).write())
    except Unsatisfiable as error:
        return str(error)
    return f"it has a constraint that cannot be enforced ({errors[0][:200]})" if errors else None

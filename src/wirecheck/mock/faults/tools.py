"""Tool definitions, choices and results that are dropped or refused."""

from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import at, drops, each, fails, on_job, refuses, sent_messages, streamed, thinks
from wirecheck.mock.model.job import Job
from wirecheck.mock.model.values import subschemas

fault = declaring("tools")


def _ignores_choice(*kinds: str) -> Hook:
    def free(job: Job) -> None:
        if job.tool_choice in kinds:
            job.tool_choice, job.allowed_tools = "auto", None

    return on_job(free)


def _tool_schemas(call: MockCall) -> list[dict[str, object]]:
    return [part for tool in call.job.tools for part in subschemas(tool.parameters)]


def _replayed_calls(call: MockCall) -> list[dict[str, object]]:
    return [message for message in sent_messages(call, "assistant") if message.get("tool_calls")]


fault("tools-ignored", "Tools never reach the model.", drops("tools", "tool_choice", "parallel_tool_calls"))
fault("tools-rejected", "Refuses tools with a 400.", refuses("tools"))
fault(
    "tools-ignored-in-stream",
    "The tools of a streamed request never reach the model.",
    streamed(drops("tools", "tool_choice", "parallel_tool_calls")),
)
fault("tool-choice-forced-ignored", "Treats a named tool_choice as auto.", _ignores_choice("named"))
fault("tool-choice-required-ignored", 'Treats tool_choice "required" as auto.', _ignores_choice("required"))
fault("tool-choice-none-ignored", 'Treats tool_choice "none" as auto.', _ignores_choice("none"))
fault("tool-strict-ignored", "Does not enforce the schema of a strict tool.", changes.loosens_tools)
fault(
    "parallel-false-ignored", "Makes several calls although parallel_tool_calls is false.", drops("parallel_tool_calls")
)
fault("legacy-functions-ignored", "Accepts functions, and does nothing with them.", drops("functions", "function_call"))
fault(
    "many-tools-rejected",
    "Refuses more than eight tools.",
    fails(lambda call: len(call.job.tools) > 8, "At most 8 tools are allowed."),
)
fault(
    "tool-schema-keywords-rejected",
    "Refuses a tool schema in which a type is a list.",
    fails(
        lambda call: any(isinstance(part.get("type"), list) for part in _tool_schemas(call)), "'type' must be a string."
    ),
)
fault(
    "tool-without-parameters-rejected",
    "Refuses a tool that has no arguments.",
    fails(
        lambda call: any(not tool.parameters.get("properties") for tool in call.job.tools),
        "'properties' must not be empty.",
    ),
)
fault(
    "empty-assistant-rejected",
    "Refuses an assistant message whose content is an empty string.",
    fails(
        lambda call: any(message.get("content") == "" for message in sent_messages(call, "assistant")),
        "Text content must not be empty.",
    ),
)
fault(
    "second-round-rejected",
    "Answers a history with two rounds of tool calls with a 500.",
    fails(lambda call: len(_replayed_calls(call)) > 1, "Template error: unexpected tool call.", 500),
)
fault(
    "needs-reasoning-content-back",
    "Sends reasoning_content, and refuses tool calls that come back without it.",
    thinks(aloud=True),
    fails(
        lambda call: any("reasoning_content" not in message for message in _replayed_calls(call)),
        "The reasoning_content of a message with tool calls must be sent back.",
    ),
)
fault(
    "needs-thought-signature-back",
    "Signs each tool call in a field of its own, and refuses calls that come back without it.",
    each(parts.tool_calls)(
        lambda made: "id" in made and made.update(extra_content={"google": {"thought_signature": "c2ln"}})
    ),
    fails(
        lambda call: any(
            "extra_content" not in made for m in _replayed_calls(call) for made in parts.dicts(m["tool_calls"])
        ),
        "A function call lacks its thought_signature.",
    ),
)


@fault("tool-choice-name-ignored", "A named tool_choice forces a call, but to whichever tool fits the prompt.")
@on_job
def _(job: Job) -> None:
    job.allowed_tools = None


@fault("tool-results-dropped", "Tool results reach the model empty.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        if turn.role == "tool":
            turn.text = ""


@fault("tool-id-unchecked", "Accepts a tool result whose id matches no call.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    made: list[object] = []
    for message in sent_messages(call):
        if message.get("role") != "tool":
            made = [each_call.get("id") for each_call in parts.dicts(message.get("tool_calls"))]
        elif made:
            message["tool_call_id"] = made.pop(0)
        else:
            message["role"] = "user"


@fault("tool-description-dropped", "A tool's description does not reach the model.")
@on_job
def _(job: Job) -> None:
    for tool in job.tools:
        tool.description = ""


fault(
    "empty-tool-calls-on-text",
    "Each streamed delta of text has an empty tool_calls list.",
    streamed(each(parts.messages)(lambda delta: delta.get("content") and delta.setdefault("tool_calls", []))),
)

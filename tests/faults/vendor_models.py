"""Three current models of each vendor, imitated on the mock from what the vendor documents or was recorded to do.

Each rule names its source. They are written apart from `experiment/expectations.toml`, which they test.
"""

import math
from dataclasses import dataclass

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.call import Hook, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.hooks import ANTHROPIC, CHAT, EVERY_ROUTE, GENERATING, RESPONSES, at
from wirecheck.mock.model.calling import plan_calls
from wirecheck.mock.model.images import image_size
from wirecheck.wire.jsontext import as_dict, as_list

OPENAI = (*CHAT, *RESPONSES)
RECORDED = "a recording of the vendor's API"
AZURE_GUIDE = "Azure OpenAI's guide to reasoning models"
OPUS_5_5 = "https://platform.claude.com/docs/en/models/opus-5-5/whats-new-opus-5-5"
THINKING_GUIDE = "https://platform.claude.com/docs/build-with-claude/thinking-troubleshooting"


@dataclass(frozen=True)
class ModelRule:
    source: str
    hooks: tuple[Hook, ...]


def rule(source, *hooks):
    return ModelRule(source, hooks)


def refuses(test, message, param=None, code=None, *, apis, stage=Stage.JOB, status=400):
    def run(call):
        if test(call):
            raise Refusal(message, param, code, status=status)

    return at(stage, apis)(run)


def unsupported(name, test=None, apis=OPENAI):
    message = f"Unsupported parameter: '{name}' is not supported with this model."
    test = test or (lambda call: call.body.get(name) is not None)
    return refuses(test, message, name, "unsupported_parameter", apis=apis)


def lacks(*apis):
    message = "Invalid URL."
    return refuses(lambda call: call.api in apis, message, apis=EVERY_ROUTE, stage=Stage.ARRIVAL, status=404)


def offers(kind):
    return lambda call: any(tool.get("type") == kind for tool in parts.dicts(call.body.get("tools")))


def media_in(call, kind):
    return [(turn, at) for turn in call.job.turns for at, media in enumerate(turn.media) if media.kind == kind]


def charges_images(price, apis):
    """`price` gets the width and the height. An image that the mock has not measured keeps its price."""

    def run(call):
        for turn, position in media_in(call, "image"):
            image = turn.media[position]
            if image.tokens:
                turn.media[position] = image._replace(tokens=price(*image_size(image.data.partition(",")[2])))

    return at(Stage.JOB, apis)(run)


def thinks(when=lambda call: True):
    def run(call):
        call.job.reasons = True
        if when(call):
            share = {"none": 0, "minimal": 0.05, "low": 0.3, "high": 2}.get(call.job.effort, 1)
            call.job.reasoning_tokens = round(call.random.randint(100, 600) * share)

    return at(Stage.JOB, GENERATING)(run)


def takes_efforts(*efforts):
    message = f"Unsupported value: this effort is not supported with this model. Supported values are: {efforts}."
    test = lambda call: call.job.effort not in (None, *efforts)  # noqa: E731
    return refuses(test, message, "reasoning.effort", "unsupported_value", apis=OPENAI)


# OpenAI


@at(Stage.REPLY, RESPONSES)
def _notes_stored_items(call):
    for response in parts.responses(call) if call.body.get("store") is not False else ():
        call.memory.setdefault("items", set()).update(item.get("id") for item in parts.dicts(response.get("output")))


def _refers_to_unstored_reasoning(call):
    thoughts = (item for item in parts.dicts(call.body.get("input")) if item.get("type") == "reasoning")
    return any(
        not item.get("encrypted_content") and item.get("id") not in call.memory.get("items", ()) for item in thoughts
    )


def _verbosity(call):
    return call.body.get("verbosity") or as_dict(call.body.get("text")).get("verbosity")


def _includes(name):
    return lambda call: name in as_list(call.body.get("include"))


ANY_GPT = (
    rule("OpenAI's specification has no Messages API", lacks("anthropic")),
    rule(
        RECORDED,
        refuses(
            lambda call: media_in(call, "audio"),
            "Invalid 'messages[0]'. Content blocks are expected to be either text or image_url type.",
            "messages[0]",
            "invalid_value",
            apis=OPENAI,
        ),
    ),
    rule(
        "OpenAI's guide to images: 85 tokens, and 170 for each tile of 512 pixels unless the detail is low",
        charges_images(lambda width, height: 85 + 170 * math.ceil(width / 512) * math.ceil(height / 512), OPENAI),
    ),
    rule(
        "https://github.com/openai/openai-agents-python/issues/919",
        _notes_stored_items,
        refuses(
            _refers_to_unstored_reasoning,
            "Item with this id not found. Items are not persisted when `store` is set to false.",
            "input",
            apis=RESPONSES,
            status=404,
        ),
    ),
)
NO_TOOL_SEARCH = rule(
    "https://developers.openai.com/api/docs/guides/tools-tool-search",
    refuses(offers("tool_search"), "Tool 'tool_search' is not supported with this model.", "tools", apis=RESPONSES),
)
GPT_4O = (
    *ANY_GPT,
    NO_TOOL_SEARCH,
    rule(
        "https://github.com/enricoros/big-AGI/issues/947",
        refuses(
            lambda call: _verbosity(call) in ("low", "high"),
            "Unsupported value: this is not supported with the model. Supported values are: 'medium'.",
            "text.verbosity",
            "unsupported_value",
            apis=OPENAI,
        ),
    ),
    rule(
        "https://github.com/pydantic/pydantic-ai/issues/2865",
        refuses(
            _includes("reasoning.encrypted_content"),
            "Encrypted content is not supported with this model.",
            "include",
            apis=RESPONSES,
        ),
    ),
    rule(
        "https://github.com/Arize-ai/openinference/issues/2083: custom tools came with GPT-5",
        refuses(offers("custom"), "Invalid value: 'custom'.", "tools", apis=OPENAI),
    ),
    rule(
        "OpenAI's specification: an effort is for reasoning models",
        unsupported("reasoning.effort", lambda call: call.job.effort),
    ),
)
REASONING_GPT = (
    *ANY_GPT,
    rule("recordings: 100 to 600 tokens of thinking on a trivial prompt", thinks()),
    rule(RECORDED, unsupported("max_tokens"), unsupported("stop")),
    rule(RECORDED, unsupported("logprobs", lambda call: call.job.sampling.top_logprobs is not None)),
    rule(AZURE_GUIDE, *map(unsupported, ("top_p", "presence_penalty", "frequency_penalty", "logit_bias"))),
    rule(
        "https://github.com/decolua/9router/issues/560",
        refuses(
            lambda call: call.job.sampling.temperature != 1,
            "Unsupported value: 'temperature' does not support this value with this model. Only 1 is supported.",
            "temperature",
            "unsupported_value",
            apis=OPENAI,
        ),
    ),
    rule(
        "https://github.com/BerriAI/litellm/issues/30708",
        refuses(
            lambda call: (call.job.limit or 16) < 16,
            "Could not finish the message because max_tokens or model output limit was reached.",
            apis=CHAT,
        ),
    ),
)
GPT_5 = (
    *REASONING_GPT,
    NO_TOOL_SEARCH,
    rule("OpenAI's specification of reasoning_effort", takes_efforts("minimal", "low", "medium", "high")),
)
GPT_6 = (
    *REASONING_GPT,
    rule("OpenAI's specification of reasoning_effort", takes_efforts("none", "low", "medium", "high", "xhigh")),
    rule(
        "https://github.com/onyx-dot-app/onyx/issues/15008",
        refuses(
            lambda call: call.job.tools and call.job.effort != "none",
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. To use "
            "function tools, use /v1/responses or set reasoning_effort to 'none'.",
            "reasoning_effort",
            apis=CHAT,
        ),
    ),
)

# Anthropic

_CALL_OVERHEAD = 45
"""A recorded call of one argument takes 55 to 60 tokens, and the mock's about 12."""


def claude_refuses(test, message, stage=Stage.JOB):
    return refuses(test, message, apis=ANTHROPIC, stage=stage)


def _thinking_is(*kinds):
    return lambda call: as_dict(call.body.get("thinking")).get("type") in kinds


@at(Stage.JOB, ANTHROPIC)
def _sets_aside_for_a_call(call):
    if call.job.limit and plan_calls(call.job, 0):
        call.job.limit = max(1, call.job.limit - _CALL_OVERHEAD)


@at(Stage.OUTCOME, ANTHROPIC)
def _counts_what_was_set_aside(call):
    call.outcome.completion_tokens += call.body["max_tokens"] - call.job.limit


@at(Stage.OUTCOME, ANTHROPIC)
def _says_nothing_where_it_may_not_call(call):
    if call.job.tool_choice == "none":
        call.job.tool_choice = "auto"
        if plan_calls(call.job, 0):
            choice = call.outcome.choices[0]
            choice.pieces, choice.cut, call.outcome.completion_tokens = [], False, min(8, call.job.limit)


@at(Stage.OUTCOME, ANTHROPIC)
def _omits_its_thinking(call):
    choice = call.outcome.choices[0]
    if choice.reasoning and as_dict(call.body.get("thinking")).get("display") != "summarized":
        choice.reasoning = [""]


ANY_CLAUDE = (
    rule("only the Messages API is imitated", lacks("chat", "responses", "embeddings")),
    rule(
        "https://docs.rs/adk-rust/3.0.0/adk_rust/vision/cloud/struct.ClaudePixels.html",
        charges_images(lambda width, height: 3 + math.ceil(width / 28) * math.ceil(height / 28), ANTHROPIC),
    ),
    rule(RECORDED, _sets_aside_for_a_call, _counts_what_was_set_aside),
)
HAIKU_4_5 = (
    *ANY_CLAUDE,
    rule(RECORDED, _says_nothing_where_it_may_not_call),
    rule(THINKING_GUIDE, claude_refuses(_thinking_is("adaptive"), "adaptive thinking is not supported on this model")),
    rule(
        "https://platform.claude.com/docs/en/build-with-claude/effort",
        claude_refuses(lambda call: call.job.effort, "This model does not support the effort parameter."),
    ),
    rule(
        "https://github.com/gptme/gptme/issues/1110",
        claude_refuses(
            lambda call: {"temperature", "top_p"} <= call.body.keys(),
            "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
        ),
    ),
    rule(
        "https://github.com/langchain-ai/langchain/issues/38651",
        claude_refuses(
            lambda call: any(turn.get("role") == "system" for turn in parts.dicts(call.body.get("messages"))),
            "role 'system' is not supported on this model",
        ),
    ),
)
LATER_OPUS = (
    *ANY_CLAUDE,
    rule(
        "https://github.com/mnfst/modelparams.dev/pull/238",
        claude_refuses(
            lambda call: call.body.get("temperature", 1) != 1, "`temperature` is deprecated for this model."
        ),
        claude_refuses(lambda call: "top_p" in call.body, "`top_p` is deprecated for this model."),
        claude_refuses(lambda call: "top_k" in call.body, "`top_k` is deprecated for this model."),
    ),
    rule(
        THINKING_GUIDE,
        claude_refuses(
            _thinking_is("enabled"), '"thinking.type.enabled" is not supported for this model.', Stage.REQUEST
        ),
    ),
    rule(
        "a recording of Sonnet 5",
        claude_refuses(
            lambda call: call.job.turns[-1].role == "assistant" and call.job.limit,
            "This model does not support assistant message prefill.",
        ),
    ),
    rule("recordings: thinking that is empty, but signed", _omits_its_thinking),
)
OPUS_4_8 = (*LATER_OPUS, rule(THINKING_GUIDE, thinks(when=_thinking_is("adaptive"))))
OPUS_5_5_RULES = (
    *LATER_OPUS,
    rule(
        OPUS_5_5,
        thinks(),
        claude_refuses(_thinking_is("disabled"), '"thinking.type.disabled" is not supported for this model.'),
        claude_refuses(
            lambda call: call.job.tool_choice in ("required", "named"),
            'tool_choice: type "tool" and "any" are not supported for this model.',
        ),
    ),
)


@dataclass(frozen=True)
class VendorModel:
    rules: tuple[ModelRule, ...]
    refused: str
    """What a default run must name as limits of the model, with commas between."""
    holds: str
    """The contracts that are meant for it. With @NAME, it is served under that name.

    Each entry for `codex` and `claude-code`, here and in `fails`, is what the real client did on this imitation.
    """
    fails: str = ""
    """Those whose clients send what it refuses."""

    @property
    def hooks(self):
        return [hook for each in self.rules for hook in each.hooks]


_NO_SAMPLING = "temperature, top_p, presence_penalty, frequency_penalty, logit_bias, logprobs, stop, max_tokens, audio"
_LATER_OPUS = "temperature, top_p, top_k, thinking with a budget"
MODELS = {
    "gpt-4o": VendorModel(
        GPT_4O,
        "audio, verbosity, encrypted reasoning, custom tools, tool_search",
        "basic agent openai-python langchain openai-agents",
        "codex",
    ),
    "gpt-5": VendorModel(
        GPT_5,
        f"{_NO_SAMPLING}, tool_search",
        "basic agent openai-python openai-agents vercel-ai-responses codex codex@mock-1",
        "codex@gpt-5.5",
    ),
    "gpt-6": VendorModel(
        GPT_6, f"{_NO_SAMPLING}, tools in chat", "basic codex codex@gpt-6.2-sol openai-agents", "agent"
    ),
    "claude-haiku-4-5": VendorModel(
        HAIKU_4_5,
        "adaptive thinking, temperature with top_p, system turns",
        "basic anthropic-python claude-code claude-code@mock-1",
    ),
    "claude-opus-4-8": VendorModel(OPUS_4_8, _LATER_OPUS, "basic claude-code anthropic-python"),
    "claude-opus-5-5": VendorModel(
        OPUS_5_5_RULES, f"{_LATER_OPUS}, a forced tool", "basic claude-code anthropic-python"
    ),
}

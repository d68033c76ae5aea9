"""The fields of a chat request that can be left out where a run found them refused."""

from wirecheck.proxy.repairs.workarounds import (
    COMMON_FIELDS,
    NULLS_IN_TOOLS,
    VERBOSITY,
    Workaround,
    dropping,
    dropping_nulls,
    refused_field,
)

_FUNCTIONS = ("tools", "function")

WORKAROUNDS = (
    *COMMON_FIELDS,
    refused_field("params.store", "store", False),
    refused_field("params.forms.store_true", "store", True, loses=True),
    refused_field("params.defaults.logprobs_false", "logprobs", False),
    refused_field("params.defaults.n_one", "n", 1),
    refused_field("params.defaults.text_format", "response_format", {"type": "text"}),
    refused_field("params.edges.no_stream_usage", "stream_options.include_usage", False),
    refused_field(VERBOSITY, "verbosity", loses=True),
    Workaround("refused-tool", NULLS_IN_TOOLS, dropping_nulls(_FUNCTIONS)),
    Workaround("refused-tool", "tools.forms.blank_description", dropping("description", "", place=_FUNCTIONS)),
    Workaround("refused-tool", "tools.forms.empty_parameters", dropping("parameters", {}, place=_FUNCTIONS)),
    Workaround("refused-item", "tools.forms.call_index", dropping("index", place=("messages", "tool_calls"))),
    Workaround("refused-item", "tools.forms.named_result", dropping("name", place=("messages", {"role": "tool"}))),
    Workaround("refused-item", "messages.forms.dumped_reply", dropping_nulls(("messages", {"role": "assistant"}))),
    Workaround("refused-item", "messages.forms.dumped_reply", dropping("annotations", [], place=("messages",))),
)

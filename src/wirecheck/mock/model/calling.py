"""Which tools the model calls, and with what."""

import re
from typing import Any

from wirecheck.mock.model.cues import Cues, read_cues
from wirecheck.mock.model.job import Job, JobTool
from wirecheck.mock.model.skills import last_request, remark_in
from wirecheck.mock.model.values import Unsatisfiable, Writer, field_names, subschemas
from wirecheck.mock.model.words import content_words
from wirecheck.wire.jsontext import to_json_text

_MOST_CALLS = 16
_CHOICE_OF_WORDS = re.compile(r'start: "\w+"(?: \| "\w+")*')


def plan_calls(job: Job, state: int) -> list[tuple[JobTool, str]]:
    """Each call's tool and arguments; none when the model answers in text."""
    tools = [tool for tool in job.tools if job.allowed_tools is None or tool.name in job.allowed_tools]
    if not tools or job.tool_choice == "none":
        return []
    request = "" if job.weak else last_request(job.turns)
    if remark := remark_in(request):
        request = remark.rest
    chosen = _suited(tools, request)
    if job.tool_choice == "auto":
        spoken = [turn.role for turn in job.turns if not turn.instructs]
        chosen = chosen if spoken[-1:] == ["user"] else []
    else:
        chosen = chosen or tools[:1]
    calls = [(tool, arguments) for tool in chosen[:_MOST_CALLS] for arguments in _arguments(tool, request, state)]
    return calls[: _MOST_CALLS if job.parallel_calls and job.tool_choice != "named" else 1]


def _suited(tools: list[JobTool], request: str) -> list[JobTool]:
    """The closest tool, and any other whose name answers to a part of the request that is still open."""
    topic, mentioned = content_words(request), set(re.findall(r"[\w-]+", request))
    if named := [tool for tool in tools if tool.name in mentioned and not tool.name.isalpha()]:
        return named

    def shared(tool: JobTool) -> set[str]:
        return topic & content_words(f"{tool.name} {tool.description}")

    chosen: list[JobTool] = []
    for tool in sorted(tools, key=lambda tool: -len(shared(tool)) - len(topic & content_words(tool.name))):
        if topic & content_words(tool.name) if chosen else shared(tool):
            chosen.append(tool)
            topic -= shared(tool)
    return chosen


def _arguments(tool: JobTool, request: str, state: int) -> list[str]:
    """One set of arguments, and another for as long as the request has listed items left over."""
    cues = read_cues(request, field_names(tool.parameters))
    if tool.custom:
        return [_within_grammar(next(iter(cues.strings), request or "none"), tool.notes)]
    listed = {str(value).lower() for part in subschemas(tool.parameters) for value in part.get("enum", ())}
    cues.strings = [text for text in cues.strings if text.lower() not in listed and text != tool.name]
    is_list = re.search(r"\band\b|,", request) is not None
    calls: list[str] = []
    while len(calls) < _MOST_CALLS:
        before = _left(cues)
        calls.append(to_json_text(_written(tool, cues, state)))
        if not (is_list and any(0 < now < earlier for now, earlier in zip(_left(cues), before, strict=True))):
            break
    return list(dict.fromkeys(calls))


def _within_grammar(text: str, grammar: str) -> str:
    """Only a grammar that is a choice of words binds the model."""
    choices: list[str] = re.findall(r'"(\w+)"', grammar) if _CHOICE_OF_WORDS.fullmatch(grammar) else []
    return text if text in choices or not choices else choices[0]


def _left(cues: Cues) -> list[int]:
    return [len(cues.strings), *map(len, cues.named.values())]


def _written(tool: JobTool, cues: Cues, state: int) -> Any:
    try:
        return Writer(tool.parameters, cues, state, strict=tool.strict).write()
    except Unsatisfiable:
        return {}

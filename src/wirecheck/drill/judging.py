"""What a program's exit status, output and requests say about how it handled a fault."""

import re
from dataclasses import dataclass
from enum import StrEnum

from wirecheck.drill import faults
from wirecheck.drill.faults import DrillFault
from wirecheck.drill.program import ProgramResult
from wirecheck.drill.rewrites import calls_of, text_of
from wirecheck.drill.server import ServedRequest
from wirecheck.mock.injection import RETRY_AFTER
from wirecheck.wire.jsontext import as_dict, as_list, as_text
from wirecheck.wire.text import quoted
from wirecheck.wire.toolcalls import tool_call

_COMPLAINT = re.compile(r"error|invalid|fail|exception|schema|validat|must be|expected|wrong", re.IGNORECASE)
_ESCAPE = re.compile(r"\\{1,4}(?:u00|x)([0-9a-f]{2})")
_ESCAPED_STRING = re.compile(r'"(\\u00(?:[^"\\]|\\.)*)"')
_CLOCK_SLACK = 0.05


class DrillState(StrEnum):
    FAILED = "failed"
    WARNED = "warned"
    PASSED = "passed"
    NOT_MET = "not met"


class DrillOutcome(StrEnum):
    WORKS = "works"
    SURVIVED = "survived"
    SURFACED = "surfaced"
    RECOVERED = "recovered"
    RETRYING = "retrying"
    WAITED = "waited"
    UNCLEAR = "unclear"
    HUNG = "hung"
    SWALLOWED = "swallowed"
    IMPATIENT = "impatient"
    CRASHED = "crashed"
    GARBLED = "garbled"
    NOT_MET = "not met"


@dataclass(frozen=True)
class DrillRun:
    fault: DrillFault
    program: ProgramResult
    requests: list[ServedRequest]

    @property
    def faulted(self) -> list[ServedRequest]:
        return [served for served in self.requests if served.has_fault]

    @property
    def answers(self) -> int:
        return sum(served.reply.ok and not served.has_fault for served in self.requests)


@dataclass(frozen=True)
class DrillResult:
    run: DrillRun
    state: DrillState
    outcome: DrillOutcome
    summary: str


def judge(run: DrillRun, clean: DrillRun, *, stall_is_stated: bool) -> DrillResult:
    return DrillResult(run, *_assess(run, clean, stall_is_stated))


_Assessment = tuple[DrillState, DrillOutcome, str]


def _assess(run: DrillRun, clean: DrillRun, stall_is_stated: bool) -> _Assessment:
    name = run.fault.name
    if not run.faulted:
        return DrillState.NOT_MET, DrillOutcome.NOT_MET, f"it needs {run.fault.needs}"
    if run.program.status is None:
        if name == faults.OVERLOAD and len(run.faulted) > 1:
            return (
                DrillState.WARNED,
                DrillOutcome.RETRYING,
                f"it had tried {len(run.faulted)} times when --timeout stopped it",
            )
        return DrillState.FAILED, DrillOutcome.HUNG, "it was still running when --timeout stopped it"
    if run.fault.harmless:
        return _on_harmless(run, clean)
    if name == faults.BAD_ARGUMENTS and run.program.status == 0 and (assessment := _on_tool_result(run, clean)):
        return assessment
    if run.program.status == 0 and run.answers < clean.answers:
        did = "treated half a reply as a whole answer" if name == faults.CUT else "continued without an answer"
        did = "used the arguments without a check" if name == faults.BAD_ARGUMENTS else did
        return DrillState.FAILED, DrillOutcome.SWALLOWED, f"it {did} and exited 0"
    outcome, summary = (
        (DrillOutcome.SURFACED, _exit(run.program)) if run.program.status else (DrillOutcome.RECOVERED, "it retried")
    )
    if name == faults.RATE_LIMIT and (waited := _wait_before_retry(run)) is not None:
        if waited < RETRY_AFTER - _CLOCK_SLACK:
            return (
                DrillState.FAILED,
                DrillOutcome.IMPATIENT,
                f"it retried after {waited:.1f} s, but retry-after was {RETRY_AFTER} s",
            )
        summary = f"it waited {waited:.1f} s, and retry-after was {RETRY_AFTER} s"
    if name == faults.STALL:
        if (left := run.faulted[0].left_after) is None:
            state = DrillState.FAILED if stall_is_stated else DrillState.WARNED
            return (
                state,
                DrillOutcome.WAITED,
                "it was still waiting when --stall ran out: its timeout is longer, or it has none",
            )
        summary = f"it gave up after {left:.1f} s; {summary}"
    return DrillState.PASSED, outcome, summary


def _on_harmless(run: DrillRun, clean: DrillRun) -> _Assessment:
    if run.program.status:
        return DrillState.FAILED, DrillOutcome.CRASHED, _exit(run.program)
    if _replies_printed(run) < _replies_printed(clean) and run.program.stdout != clean.program.stdout:
        return (
            DrillState.FAILED,
            DrillOutcome.GARBLED,
            "it printed the reply in the clean run, and something else in this one",
        )
    if _sends_back_broken_calls(run) and not _sends_back_broken_calls(clean):
        return DrillState.FAILED, DrillOutcome.GARBLED, "it sent the calls back with arguments that are not JSON"
    if run.fault.name == faults.ESCAPED and (misread := _misread_arguments(run, clean)):
        return DrillState.FAILED, DrillOutcome.GARBLED, misread
    return DrillState.PASSED, DrillOutcome.SURVIVED, ""


def _misread_arguments(run: DrillRun, clean: DrillRun) -> str:
    """A program may show the arguments whole, as they came. A value that it takes from them must be decoded."""
    arguments = calls_of(run.faulted[0].reply)[0].arguments
    result, clean_result = _first_result(run.requests), _first_result(clean.requests)
    shown = _bare(f"{run.program.stdout} {result}")
    for served in run.faulted:
        shown = shown.replace(_bare(calls_of(served.reply)[0].arguments), "")
    for value in _ESCAPED_STRING.findall(arguments):
        if _bare(value) in shown:
            return f"it used the value {quoted(value)} without decoding it"
        if _plain(value) in _plain(clean_result or "") and _plain(value) not in _plain(result or ""):
            return f"it answered the call with {quoted(result or '')}, without the value that it had before"
    if clean_result is not None and result is None:
        return "it answered the call in the clean run, but not in this one"
    if _COMPLAINT.search(result or "") and not _COMPLAINT.search(clean_result or ""):
        return f"it told the model {quoted(result or '')}"
    return ""


def _replies_printed(run: DrillRun) -> int:
    replies = [served.reply for served in run.requests]
    said = {*map(text_of, replies), *(call.arguments for reply in replies for call in calls_of(reply))}
    printed = _plain(run.program.stdout)
    return sum(_plain(text) in printed for text in said if text)


def _plain(text: str) -> str:
    """Without what a program changes when it wraps, quotes or escapes a text."""
    return _bare(_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text))


def _bare(text: str) -> str:
    return re.sub(r"""\\[nt]|[\s"'\\]""", "", text)


def _sends_back_broken_calls(run: DrillRun) -> bool:
    messages = (
        as_dict(message) for served in run.requests for message in as_list(served.reply.request.get("messages"))
    )
    functions = (
        as_dict(as_dict(call).get("function")) for each in messages for call in as_list(each.get("tool_calls"))
    )
    return any(tool_call("", "", as_text(function.get("arguments"))).parsed is None for function in functions)


def _on_tool_result(run: DrillRun, clean: DrillRun) -> _Assessment | None:
    """A program may rightly hand the mistake back to the model, and go on."""
    result = _first_result(run.requests[run.requests.index(run.faulted[0]) :])
    if result is None:
        return None
    if result != _first_result(clean.requests):
        if _COMPLAINT.search(result):
            return DrillState.PASSED, DrillOutcome.RECOVERED, f"it told the model {quoted(result)}"
        return (
            DrillState.WARNED,
            DrillOutcome.UNCLEAR,
            f"it answered the call with {quoted(result)}: check whether the tool ran",
        )
    return (
        DrillState.FAILED,
        DrillOutcome.SWALLOWED,
        "it answered the call as if the arguments were valid, and exited 0",
    )


def _first_result(requests: list[ServedRequest]) -> str | None:
    """What the program gave back for the first call that it was sent."""
    call = next((call for served in requests for call in calls_of(served.reply)), None)
    for served in requests if call else ():
        request = served.reply.request
        for item in map(as_dict, as_list(request.get("messages") or request.get("input"))):
            if call and item.get("tool_call_id") == call.id:
                return as_text(item.get("content"))
            if call and item.get("call_id") == call.id and "output" in item:
                return as_text(item["output"])
            for block in map(as_dict, as_list(item.get("content"))):
                if call and block.get("tool_use_id") == call.id:
                    content = as_text(block.get("content"))
                    return f"error: {content}" if block.get("is_error") is True else content
    return None


def _wait_before_retry(run: DrillRun) -> float | None:
    """To the last request like the refused one, since the others may have been on their way already."""
    refused = run.faulted[0]
    again = [
        served for served in run.requests if served.at > refused.at and served.reply.request == refused.reply.request
    ]
    return again[-1].at - refused.at if again else None


def _exit(program: ProgramResult) -> str:
    last_line = next((line.strip() for line in reversed(program.stderr.splitlines()) if line.strip()), "")
    return f"exit {program.status}" + (f": {last_line[:160]}" if last_line else "")

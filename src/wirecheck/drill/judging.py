"""What a program's exit status, output and requests say about how it met a trouble."""

import re
from dataclasses import dataclass
from enum import StrEnum

from wirecheck.drill import troubles
from wirecheck.drill.program import Ran
from wirecheck.drill.rewrites import calls_of, text_of
from wirecheck.drill.stage import Visit
from wirecheck.drill.troubles import Trouble
from wirecheck.mock.injection import RETRY_AFTER
from wirecheck.wire.jsontext import as_dict, as_list, as_text
from wirecheck.wire.text import quoted
from wirecheck.wire.toolcalls import tool_call

_COMPLAINT = re.compile(r"error|invalid|fail|exception|schema|validat|must be|expected|wrong", re.IGNORECASE)
_CLOCK_SLACK = 0.05


class State(StrEnum):
    FAILED = "failed"
    WARNED = "warned"
    PASSED = "passed"
    NOT_MET = "not met"


@dataclass(frozen=True)
class Trial:
    trouble: Trouble
    ran: Ran
    visits: list[Visit]

    @property
    def met(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.troubled]

    @property
    def answers(self) -> int:
        return sum(visit.reply.ok and not visit.troubled for visit in self.visits)


@dataclass(frozen=True)
class Judged:
    trial: Trial
    state: State
    outcome: str
    """One word."""
    summary: str


def judge(trial: Trial, clean: Trial, *, patience_is_stated: bool) -> Judged:
    return Judged(trial, *_verdict(trial, clean, patience_is_stated))


Verdict = tuple[State, str, str]


def _verdict(trial: Trial, clean: Trial, patience_is_stated: bool) -> Verdict:
    name = trial.trouble.name
    if not trial.met:
        return State.NOT_MET, "not met", f"it needs {trial.trouble.needs}"
    if trial.ran.status is None:
        if name == troubles.OVERLOAD and len(trial.met) > 1:
            return State.WARNED, "retrying", f"it had tried {len(trial.met)} times when --timeout stopped it"
        return State.FAILED, "hung", "it was still running when --timeout stopped it"
    if trial.trouble.harmless:
        return _on_harmless(trial, clean)
    if name == troubles.BAD_ARGUMENTS and trial.ran.status == 0 and (verdict := _on_tool_result(trial, clean)):
        return verdict
    if trial.ran.status == 0 and trial.answers < clean.answers:
        taken = "took half a reply for an answer" if name == troubles.CUT else "went on without an answer"
        taken = "took the arguments as they came" if name == troubles.BAD_ARGUMENTS else taken
        return State.FAILED, "swallowed", f"it {taken} and exited 0"
    outcome, summary = ("surfaced", _exit(trial.ran)) if trial.ran.status else ("recovered", "it asked again")
    if name == troubles.RATE_LIMIT and (waited := _wait_before_retry(trial)) is not None:
        if waited < RETRY_AFTER - _CLOCK_SLACK:
            return State.FAILED, "impatient", f"it asked again after {waited:.1f} s, and was told {RETRY_AFTER} s"
        summary = f"it waited {waited:.1f} s, and was told {RETRY_AFTER} s"
    if name == troubles.STALL:
        if (left := trial.met[0].left_after) is None:
            state = State.FAILED if patience_is_stated else State.WARNED
            return state, "waited", "it was still waiting when --stall ran out: its time-out is longer, or it has none"
        summary = f"it gave up after {left:.1f} s; {summary}"
    return State.PASSED, outcome, summary


def _on_harmless(trial: Trial, clean: Trial) -> Verdict:
    if trial.ran.status:
        return State.FAILED, "crashed", _exit(trial.ran)
    if _replies_printed(trial) < _replies_printed(clean) and trial.ran.stdout != clean.ran.stdout:
        return State.FAILED, "garbled", "it printed the reply in the clean run, and something else in this one"
    if _sends_back_broken_calls(trial) and not _sends_back_broken_calls(clean):
        return State.FAILED, "garbled", "it sent the calls back with arguments that are not JSON"
    return State.PASSED, "survived", ""


def _replies_printed(trial: Trial) -> int:
    replies = [visit.reply for visit in trial.visits]
    said = {*map(text_of, replies), *(call.arguments for reply in replies for call in calls_of(reply))}
    printed = _plain(trial.ran.stdout)
    return sum(_plain(text) in printed for text in said if text)


def _plain(text: str) -> str:
    """Without what a program changes when it wraps, quotes or escapes a text."""
    return re.sub(r"""\\[nt]|[\s"'\\]""", "", re.sub(r"\\u00e9|\\xe9", "é", text))


def _sends_back_broken_calls(trial: Trial) -> bool:
    messages = (as_dict(message) for visit in trial.visits for message in as_list(visit.reply.request.get("messages")))
    functions = (
        as_dict(as_dict(call).get("function")) for each in messages for call in as_list(each.get("tool_calls"))
    )
    return any(tool_call("", "", as_text(function.get("arguments"))).parsed is None for function in functions)


def _on_tool_result(trial: Trial, clean: Trial) -> Verdict | None:
    """A program may rightly hand the mistake back to the model, and go on."""
    result = _first_result(trial.visits[trial.visits.index(trial.met[0]) :])
    if result is None:
        return None
    if result != _first_result(clean.visits):
        if _COMPLAINT.search(result):
            return State.PASSED, "recovered", f"it told the model {quoted(result)}"
        return State.WARNED, "unclear", f"it answered the call with {quoted(result)}: see whether the tool ran"
    return State.FAILED, "swallowed", "it answered the call as if the arguments were good, and exited 0"


def _first_result(visits: list[Visit]) -> str | None:
    """What the program gave back for the first call that it was sent."""
    call = next((call for visit in visits for call in calls_of(visit.reply)), None)
    for visit in visits if call else ():
        request = visit.reply.request
        for item in map(as_dict, as_list(request.get("messages") or request.get("input"))):
            if call and item.get("tool_call_id") == call.id:
                return as_text(item.get("content"))
            if call and item.get("call_id") == call.id and "output" in item:
                return as_text(item["output"])
    return None


def _wait_before_retry(trial: Trial) -> float | None:
    """To the last request like the refused one, since the others may have been on their way already."""
    refused = trial.met[0]
    again = [visit for visit in trial.visits if visit.at > refused.at and visit.reply.request == refused.reply.request]
    return again[-1].at - refused.at if again else None


def _exit(ran: Ran) -> str:
    last_line = next((line.strip() for line in reversed(ran.stderr.splitlines()) if line.strip()), "")
    return f"exit {ran.status}" + (f": {last_line[:160]}" if last_line else "")

"""What the user allows, what a run has shown, and what was done to one request."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from wirecheck.proxy.failure import own_failure
from wirecheck.proxy.repairs.catalogue import REPAIRS
from wirecheck.proxy.repairs.store import Memory, ReplySoFar
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import CHAT, CHAT_STREAM, Mode, mode_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Run
from wirecheck.wire.vocabulary import Verdict

_FAILING = (Verdict.IGNORED, Verdict.REJECTED, Verdict.BROKEN, Verdict.ALTERED)
_SHRUNK = ("refused_for", "tools_skipped", "call_spoiled_by_tool")


@dataclass(frozen=True)
class Policy:
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """From the run, by the ids of its results and by the causes that they name, as in `tool:web_search@responses`."""
    off: frozenset[str] = frozenset()
    force_tools: bool = False
    refuse: bool = False
    """Whether what cannot be repaired becomes an error."""
    streams_unasked: bool = False
    saw_whole_stream: bool = False
    """Whether a stream that did not end properly had all the text of its unstreamed control."""
    responses_end_bare: bool = False
    """Whether every Responses stream closed all its items and then ended, without a last event."""
    model: str | None = None
    """The one that the run was about. None without a run."""

    def knowing(self, run: Run) -> "Policy":
        verdicts = {result.id: result.verdict for result in run.results} | dict(_causes(run))
        in_chat = as_dict(as_dict(run.calibration.get("modes")).get(CHAT.name))
        unasked = in_chat.get("streams_unasked") is True
        whole, bare = _saw_whole_stream(run), _responses_end_bare(run)
        return replace(
            self,
            verdicts=verdicts,
            streams_unasked=unasked,
            saw_whole_stream=whole,
            responses_end_bare=bare,
            model=run.target.model,
        )

    def covers(self, model: str) -> bool:
        """A server that tags its models lists `NAME:latest`, and applications ask it for `NAME`."""
        return self.model is None or self.model.removesuffix(":latest") == model.removesuffix(":latest")

    def for_model(self, model: str) -> "Policy":
        """A run says nothing of another model, so that one gets only what the user chose."""
        if self.covers(model):
            return self
        return Policy(off=self.off, force_tools=self.force_tools, refuse=self.refuse)

    def verdict_in(self, probe: str, mode: Mode) -> Verdict:
        """Where the run did not decide it in this mode, that of the same API's other one."""
        if mode.api is Api.CHAT:
            return self.verdict(probe, mode.streamed)
        found = (self.verdicts.get(f"{probe}@{each.name}") for each in (mode, mode.unstreamed, mode.streaming))
        return next((verdict for verdict in found if verdict and verdict.decided), Verdict.SKIPPED)

    def verdict(self, probe: str, streamed: bool | None = None) -> Verdict:
        """That of this request's chat mode, where the run decided it. A bare id is about both chat modes."""
        if streamed is not None:
            mode = CHAT_STREAM if streamed else CHAT
            # The plain list speaks for `params.stop`. Its odd forms are asked for by their own ids.
            names = ("params.stop.list", probe) if probe == "params.stop" else (probe,)
            for name in names:
                if (verdict := self.verdicts.get(f"{name}@{mode.name}")) and verdict.decided:
                    return verdict
        return self.verdicts.get(probe, Verdict.SKIPPED)

    def fails(self, probe: str, streamed: bool | None = None) -> bool:
        return self.verdict(probe, streamed) in _FAILING


def _causes(run: Run) -> Iterator[tuple[str, Verdict]]:
    """A client's contract shrinks a failing request, and lists what the least one still holds."""
    for result in run.results:
        held = [
            f"{kind}:{name}"
            for kind, fact in (("field", "fields"), ("tool", "tool_types"), ("item", "item_types"))
            for name in as_list(result.facts.get(fact))
        ]
        if (
            result.reason in _SHRUNK
            and result.deciding
            and (mode := mode_of(Reading(run.exchanges[result.deciding[0]])))
        ):
            # Every request needs some message, so a role is the cause only where nothing else is left.
            alone = all(name.startswith("item:") for name in held)
            for name in held:
                if alone or name != "item:developer":
                    yield from ((f"{name}@{each.name}", Verdict.REJECTED) for each in (mode.unstreamed, mode.streaming))


def _saw_whole_stream(run: Run) -> bool:
    """`stream.parity` gives no verdict on such a stream, but cites it and its control."""
    parity = run.result("stream.parity")
    cited = parity.exchanges if parity and not parity.verdict.decided else ()
    readings = [Reading(run.exchanges[position]) for position in cited]
    streamed, whole = (
        {each.chat.text for each in readings if each.chat and each.streamed is kind} for kind in (True, False)
    )
    return len(streamed) == 1 and streamed == whole and all(whole)


def _responses_end_bare(run: Run) -> bool:
    if not any(finding.id == "responses.terminal_missing" for finding in run.findings):
        return False
    streams = [each for each in map(Reading, run.exchanges) if each.api is Api.RESPONSES and each.ok and each.streamed]
    last = {as_str(as_dict(chunk).get("type")) for each in streams for _, chunk in each.chunks[-1:]}
    return last == {"response.output_item.done"} and all(each.exchange.ending is Ending.COMPLETE for each in streams)


class RepairLog:
    def __init__(self, policy: Policy, memory: Memory | None = None, url: str = "") -> None:
        self.policy = policy
        self.memory = memory or Memory()
        self.url = url
        self.reply_so_far: ReplySoFar | None = None
        """None where no client waits, as in a dry run."""
        self.on_reply: Callable[[], None] | None = None
        self.restored_for: object = None
        """The model to which reasoning that the client had dropped is being sent."""
        self.used: dict[str, None] = {}
        self.unrepaired: dict[str, None] = {}

    def allows(self, name: str) -> bool:
        return REPAIRS[name].name not in self.policy.off

    def use(self, name: str) -> bool:
        """Ask last, once the fault has been seen: a repair that is allowed is logged as made."""
        if allowed := self.allows(name):
            self.used[name] = None
        return allowed

    def report(self, problem: str, *, refuse: bool = False) -> None:
        """Something wrong with the reply that stays wrong."""
        self.unrepaired[problem] = None
        if refuse or self.policy.refuse:
            raise own_failure(502, "invalid_output", problem)

    def report_ignored(self, param: str) -> None:
        self._report_request(f"this server ignores {param}, and the proxy cannot work around that", param)

    def report_left_out(self, what: str) -> None:
        outcome = "and the request needs it" if self.policy.refuse else "so it was left out"
        self._report_request(f"this server does not accept {what}, {outcome}", None if " " in what else what)

    def replied(self) -> None:
        """The client has all of the reply that it will get."""
        on_reply, self.on_reply, self.reply_so_far = self.on_reply, None, None
        if on_reply:
            on_reply()

    def restores(self, model: object) -> bool:
        """Ask last, once there is something to restore."""
        if self.memory.get("refuses reasoning", model) or not self.use("reasoning"):
            return False
        self.restored_for = model or ""
        return True

    def _report_request(self, problem: str, param: str | None) -> None:
        self.unrepaired[problem] = None
        if self.policy.refuse:
            raise own_failure(400, "unsupported_parameter", problem, param)

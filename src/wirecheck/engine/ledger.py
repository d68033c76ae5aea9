"""Counts what a run spends, against the user's budget and against the ceiling that `--plan` states."""

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.context import SHORT
from wirecheck.experiment.declaration import Spend
from wirecheck.wire.jsontext import as_int, to_json_bytes
from wirecheck.wire.modes import DIALECTS, LIMIT_FIELDS

_BYTES_PER_TOKEN = 4
_FEWEST_BYTES_PER_TOKEN = 3
# Stands for the reply to a request with no limit, or with one so high that it is only there to be refused.
_OPEN_REPLY = 256
_ABSURD_LIMIT = 1_000_000


class Ledger:
    def __init__(self, ceiling: Spend, budget: int | None) -> None:
        self.requests = self.input_tokens = self.output_tokens = 0
        self._ceiling = ceiling
        self._budget = budget
        self._reserved = Spend()

    @property
    def over_budget(self) -> bool:
        return self._budget is not None and self.input_tokens + self.output_tokens >= self._budget

    def reserve(self, call: Call) -> bool:
        """Set aside the most that a request can cost, unless that would pass the ceiling."""
        limit = next((as_int(call.fields[name]) for name in LIMIT_FIELDS if name in call.fields), None)
        if limit is None or not 0 <= limit < _ABSURD_LIMIT:
            limit = _OPEN_REPLY if any(call.path == each.path for each in DIALECTS.values()) else 0
        # Thinking comes on top of the ceiling.
        limit = min(limit, (call.prompt and call.prompt.limit) or SHORT) if call.headroom else limit
        size = len(call.body if isinstance(call.body, bytes) else to_json_bytes(call.body))
        output = limit * max(1, as_int(call.fields.get("n")) or 1)
        requests, inputs, outputs = self._reserved
        wanted = Spend(requests + 1, inputs + size // _FEWEST_BYTES_PER_TOKEN, outputs + output)
        if any(amount > most for amount, most in zip(wanted, self._ceiling, strict=True)):
            return False
        self._reserved = wanted
        self.requests += 1
        return True

    def widen(self, times: int) -> None:
        """For a run that must be made once for each backend."""
        self._ceiling = Spend(*(amount * times for amount in self._ceiling))

    def settle(self, reply: Reply) -> None:
        """Where a server reports no usage, the length of the text stands in, so that a budget still binds."""
        if reply.reading.ok and reply.exchange.request.method == "POST":
            self.input_tokens += reply.usage.input_tokens or len(reply.exchange.request.body) // _BYTES_PER_TOKEN
            self.output_tokens += reply.billed_output

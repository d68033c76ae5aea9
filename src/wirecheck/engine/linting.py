"""Has the rules read each reply of a run once, for its progress and for its result."""

from collections.abc import Callable, Sequence

from wirecheck.experiment.calls import Reply, ReplyState
from wirecheck.probes.catalogue import FEATURES
from wirecheck.rules.catalogue import Findings, check
from wirecheck.wire.run import Finding

_OF_FEATURES = {rule for feature in FEATURES.values() for rule in feature.rules}


class Linter:
    def __init__(self, replies: Sequence[Reply], is_left_out: Callable[[Reply], bool]) -> None:
        """`replies` grows as the run goes on."""
        self._replies = replies
        self._is_left_out = is_left_out
        self._findings = Findings()
        self._own: list[list[Finding]] = []

    def findings_of(self, reply: Reply) -> list[Finding]:
        """Replies are read in order, since some rules compare one with those before it."""
        for each in self._replies[len(self._own) : reply.position + 1]:
            if self._is_left_out(each):
                self._own.append([])
            else:
                self._own.append(check(each.reading, self._findings.bugs, self._findings.conversations))
        return self._own[reply.position]

    def finish(self, replies: Sequence[Reply]) -> Findings:
        """The findings of the replies that count."""
        answered = {reply.call.request for reply in replies if reply.call and reply.usable}
        for reply in replies:
            found = self.findings_of(reply)
            # An empty reply to a request that is answered at other times says nothing about what was asked for.
            if reply.state is ReplyState.EMPTY and reply.call and reply.call.request in answered:
                found = [finding for finding in found if finding.id not in _OF_FEATURES]
            self._findings.keep(reply.position, found)
        return self._findings

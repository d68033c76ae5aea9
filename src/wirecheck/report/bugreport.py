"""One difference as a bug report in Markdown, ready for the server's author."""

import shlex

from wirecheck.report import mdtext as md
from wirecheck.report.entries import ReportEntry
from wirecheck.report.evidence import DiffSide, EvidenceView
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.wire.run import Finding, Rate, Result, Run
from wirecheck.wire.text import one_line

EARLIER = "Send this first, and put the id of its reply into `previous_response_id` below"

_REPLY_CHARACTERS = 3_000
_LONGEST_SUMMARY = 400


def bug_report(run: Run, entry: ReportEntry, evidence: EvidenceView, longest_curl: int | None = None) -> str:
    """A request whose curl line is longer than `longest_curl` is shown by its two ends."""
    target, source = run.target, entry.source
    fix = "" if entry.advised.fix == evidence.expected else entry.advised.fix
    facts = {
        "Expected": md.prose(evidence.expected),
        "Actual": md.prose(one_line(evidence.came, _LONGEST_SUMMARY)),
        "Result": entry.word + (f" (at {entry.vendor}: {entry.expected})" if entry.expected else ""),
        "How often": _how_often(run, source),
        "Mode": md.text(", ".join(entry.modes)),
        "Other modes": md.text(entry.elsewhere),
        "With the same cause": ", ".join(md.code(other.id) for other in entry.same_cause),
        "Breaks": ", ".join(entry.breaks),
        "Endpoint": target.base_url and md.code(target.base_url),
        "Model": target.model and md.code(target.model),
        "Seen": md.text(run.started),
        "Request id": md.text(evidence.treatment.view.request_id),
    }
    again = f"wirecheck check URL --model MODEL --only {shlex.quote(source.id)}"
    return md.document(
        [
            f"### {md.code(entry.id)}: {md.prose(entry.title if entry.is_finding and entry.title else entry.summary)}",
            "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
            md.prose(entry.impact),
            fix and f"**What the server must change.** {md.prose(fix)}",
            evidence.comparison and f"**What to compare.** {md.prose(evidence.comparison)}",
            *(_request(EARLIER, evidence.earlier, longest_curl) if evidence.earlier else ()),
            *(_steps(f"{evidence.other.role}, for comparison", evidence.other, longest_curl) if evidence.other else ()),
            *_steps("To reproduce", evidence.treatment, longest_curl),
            "The reply:",
            md.fenced(evidence.treatment.raw_reply(_REPLY_CHARACTERS)),
            f"Found by wirecheck. To repeat the whole experiment: {md.code(again)}" if entry.method else "",
        ]
    )


def _how_often(run: Run, source: Result | Finding) -> str:
    """The rate is given so that nobody stops after one try that went well."""
    if isinstance(source, Result):
        rate = source.rate or Rate(1, 1)
    else:
        request = run.exchanges[source.exchanges[0]].request
        same = {position for position, each in enumerate(run.exchanges) if each.request == request}
        rate = Rate(len(same.intersection(source.exchanges)), len(same))
    return f"in {rate.failed:,} of {rate.of:,} tries, so send it several times" if rate.failed < rate.of else ""


def _request(heading: str, view: ExchangeView, longest_curl: int | None) -> list[str]:
    fits = longest_curl is None or len(view.curl) <= longest_curl
    request = md.fenced(view.curl, "sh") if fits else md.fenced(view.raw_request(_REPLY_CHARACTERS))
    where = "" if fits else "The curl line is too long for this page: `wirecheck explain ID RUN --bug-report` has it."
    return [f"**{heading}:**", request, where, view.holds and f"> {md.text(view.holds)}"]


def _steps(heading: str, side: DiffSide, longest_curl: int | None) -> list[str]:
    gist = "\n".join(f"{'>' if line.marked else ' '} {line.text}" for line in side.reply)
    gives = "The reply (`>` marks the lines that decide the verdict):" if side.deciding_lines else "It gives:"
    steps = [*_request(heading, side.view, longest_curl), gives, md.fenced(gist)]
    if piece := side.piece:
        steps += [f"At {md.code(piece.place)}:", md.fenced(piece.underlined(100, 200))]
    return steps

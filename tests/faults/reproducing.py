"""Runs the curl lines of a bug report, and looks in the replies for what the report names."""

import os
import re
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from tests.faults.truth import KEY
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.report.bugreport import bug_report
from wirecheck.report.gist import lines_of
from wirecheck.rules.catalogue import Findings
from wirecheck.wire.exchange import Ending, Read, Response
from wirecheck.wire.limits import BODY_BYTES, MIB
from wirecheck.wire.reading import Reading

_ENDINGS = {0: Ending.COMPLETE, 28: Ending.TIMED_OUT}
"""By curl's exit status."""
_PACE = 0.01
_TRIES = 40
"""Some faults strike one reply in eleven."""
_AN_ID = re.compile(r"\b(?=\w*[A-Za-z])(?=\w*\d)\w{16,}|\bcall_\w+")


def complaint(digest, entry, faults, timeout=None):
    """Empty if the lines show the entry's difference on a mock with these faults, and not on the clean one."""
    evidence = digest.views.evidence(entry)
    blocks = MarkdownIt().parse(bug_report(digest.run, entry, evidence))
    lines = [block.content for block in blocks if block.type == "fence" and block.info == "sh"]
    views = [*filter(None, [evidence.earlier]), *(side.view for side in evidence.sides)]
    if len(lines) != len(views):
        return "the report has no curl line"
    send = partial(_replies, lines, views, digest.run.target.base_url)
    mock = partial(create_app, api_key=KEY, seed=2, token_delay=_PACE if "timing" in evidence.aspects else 0)
    with running(mock(faults)) as faulty, running(mock(())) as clean:
        for _ in range(_TRIES):
            if not (found := _unlike_the_report(evidence, send(faulty, timeout), send(clean, None))):
                break
    return found


def _unlike_the_report(evidence, faulty, clean):
    if evidence.aspects == ("timing",):
        spans = [_seconds_of_text(each[-1]) for each in (faulty, clean)]
        return "" if spans[0] < _PACE < spans[1] / 5 else f"the text arrives over {spans} s, faulty and clean"
    if evidence.rule:
        seen = [evidence.rule in _rules_broken(each) for each in (faulty, clean)]
        return "" if seen == [True, False] else f"{evidence.rule} is seen on the faulty and the clean mock: {seen}"
    recorded, faulty, clean = (
        [_deciding(reading, evidence.aspects) for reading in readings[-len(evidence.sides) :]]
        for readings in ([side.view.reading for side in evidence.sides], faulty, clean)
    )
    # Sampled text and ids come out anew each time. What stays is whether the two replies agree, or else their form.
    if any(measure(recorded) == measure(faulty) != measure(clean) for measure in (list, _agree, _without_ids)):
        return ""
    return f"the report has {recorded}, the faulty mock gives {faulty}, and the clean one {clean}"


def _seconds_of_text(reading):
    ends = [event.end for event, _, delta in reading.deltas[0] if delta.get("content")]
    reads = reading.exchange.response.reads
    first, last = (next(read.seconds for read in reads if read.end >= end) for end in (ends[0], ends[-1]))
    return last - first


def _deciding(reading, aspects):
    return "\n".join(line for aspect in aspects for line in lines_of(reading, aspect))


def _agree(replies):
    """As far as both go, since their limits may differ. One reply alone agrees with nothing."""
    first, *others = (reply.removesuffix('"') for reply in replies)
    return next((first.startswith(other) or other.startswith(first) for other in others), object())


def _without_ids(replies):
    return [_AN_ID.sub("ID", reply) for reply in replies]


def _rules_broken(readings):
    findings = Findings()
    return {each.id for each in [findings.add(*numbered) for numbered in enumerate(readings)][-1]}


def _replies(lines, views, base_url, url, timeout):
    readings = []
    with TemporaryDirectory() as home:
        Path(home, ".curlrc").write_text(f"max-time = {2 * timeout if timeout else 120}")
        for line, view in zip(lines, views, strict=True):
            line = line.replace(base_url.removesuffix("/v1"), url.removesuffix("/v1"))
            assert url.removesuffix("/v1") in line
            request = view.exchange.request
            if earlier := view.reading.request.get("previous_response_id"):
                ids = earlier, readings[0].assembled.id
                line, request = line.replace(*ids), replace(request, body=request.body.replace(*map(str.encode, ids)))
            readings.append(_sent(line, replace(view.exchange, request=request), home))
    return readings


def _sent(line, recorded, home):
    environment = {"PATH": os.environ["PATH"], "CURL_HOME": home, "WIRECHECK_API_KEY": KEY}
    printed, reads, started = bytearray(), [], time.perf_counter()
    with subprocess.Popen(["sh", "-c", line], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as sh:
        while len(printed) < BODY_BYTES + 10_000 and (piece := sh.stdout.read1(MIB)):
            printed += piece
            reads.append(Read(time.perf_counter() - started, len(printed)))
    head, blank, body = bytes(printed).partition(b"\r\n\r\n")
    reads = tuple(Read(seconds, end - len(head + blank)) for seconds, end in reads if end > len(head + blank))
    status, *fields = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value for name, _, value in (field.partition(": ") for field in fields)}
    response = Response(int(status.split()[1]) if status else 0, headers, body, reads)
    ending = Ending.OVER_LIMIT if len(body) > BODY_BYTES else _ENDINGS.get(sh.returncode, Ending.CUT)
    failure = recorded.failure if ending is recorded.ending else ""
    return Reading(
        replace(recorded, response=response, ending=ending, failure=failure, seconds=time.perf_counter() - started)
    )

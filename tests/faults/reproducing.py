"""Runs the curl lines of a bug report, and looks in the replies for what the report names."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from tests.faults.truth import KEY
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.report.bugreport import bug_report
from wirecheck.report.gist import lines_of
from wirecheck.rules.catalogue import Findings
from wirecheck.wire.exchange import Ending, Response
from wirecheck.wire.limits import BODY_BYTES
from wirecheck.wire.reading import Reading

_ENDINGS = {0: Ending.COMPLETE, 28: Ending.TIMED_OUT}
"""By curl's exit status."""
_AN_ID = re.compile(r"\b(?=\w*[A-Za-z])(?=\w*\d)\w{16,}|\bcall_\w+")


def complaint(digest, entry, faults, timeout=None):
    """Empty if the lines show the entry's difference on a mock with these faults, and not on the clean one."""
    evidence = digest.views.evidence(entry)
    blocks = MarkdownIt().parse(bug_report(digest.run, entry, evidence))
    lines = [block.content for block in blocks if block.type == "fence" and block.info == "sh"]
    views = [*filter(None, [evidence.earlier]), *(side.view for side in evidence.sides)]
    if len(lines) != len(views):
        return "the report has no curl line"
    faulty, clean = (
        _replies(lines, views, digest.run.target.base_url, *terms) for terms in ((faults, timeout), ((), None))
    )
    if evidence.rule:
        seen = [evidence.rule in _rules_broken(each) for each in (faulty, clean)]
        return "" if seen == [True, False] else f"{evidence.rule} is seen on the faulty and the clean mock: {seen}"
    recorded, faulty, clean = (
        [_deciding(reading, evidence.aspects) for reading in readings[-len(evidence.sides) :]]
        for readings in ([view.reading for view in views], faulty, clean)
    )
    # Sampled text and ids come out anew each time. What stays is whether the two replies agree, or else their form.
    for measure in (list, _agree, _without_ids):
        if measure(recorded) == measure(faulty):
            if measure(faulty) != measure(clean):
                return ""
            break
    return f"the report has {recorded}, the faulty mock gives {faulty}, and the clean one {clean}"


def _deciding(reading, aspects):
    return "\n".join(line for aspect in aspects for line in lines_of(reading, aspect))


def _agree(replies):
    """As far as both go, since their limits may differ. None for one reply alone."""
    first, *others = (reply.removesuffix('"') for reply in replies)
    return next((first.startswith(other) or other.startswith(first) for other in others), object())


def _without_ids(replies):
    return [_AN_ID.sub("ID", reply) for reply in replies]


def _rules_broken(readings):
    findings = Findings()
    return {each.id for each in [findings.add(*numbered) for numbered in enumerate(readings)][-1]}


def _replies(lines, views, base_url, faults, timeout):
    readings = []
    with running(create_app(faults, api_key=KEY, seed=2, token_delay=0)) as url, TemporaryDirectory() as home:
        Path(home, ".curlrc").write_text(f"max-time = {2 * timeout if timeout else 120}")
        for line, view in zip(lines, views, strict=True):
            line = line.replace(base_url.removesuffix("/v1"), url.removesuffix("/v1"))
            assert url.removesuffix("/v1") in line
            if earlier := view.reading.request.get("previous_response_id"):
                line = line.replace(earlier, readings[0].assembled.id)
            readings.append(_sent(line, view.exchange, home))
    return readings


def _sent(line, recorded, home):
    environment = {"PATH": os.environ["PATH"], "CURL_HOME": home, "WIRECHECK_API_KEY": KEY}
    with subprocess.Popen(["sh", "-c", line], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as sh:
        head, _, body = sh.stdout.read(BODY_BYTES + 10_000).partition(b"\r\n\r\n")
    status, *fields = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value for name, _, value in (field.partition(": ") for field in fields)}
    response = Response(int(status.split()[1]) if status else 0, headers, body)
    ending = Ending.OVER_LIMIT if len(body) > BODY_BYTES else _ENDINGS.get(sh.returncode, Ending.CUT)
    failure = recorded.failure if ending is recorded.ending else ""
    return Reading(replace(recorded, response=response, ending=ending, failure=failure))

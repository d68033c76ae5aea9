"""Converts the runs and contracts of earlier releases as they are loaded. No other code knows of those releases.

The first release had no modes. It gave a feature another id in each API, and often another for streams. The second
release had modes, and gave those old ids as well. Both releases are fixed, and so are the tables here.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.resources import files
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.modes import CHAT, mode_of
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Coverage, Result, ResultId, Run
from wirecheck.wire.vocabulary import Verdict

RENAMED = {
    "messages.intact.streamed": "messages.system@chat-stream",
    "params.logprobs.streamed": "params.logprobs@chat-stream",
    "params.logprobs.unstreamed": "params.logprobs@chat",
    "params.max_completion_tokens.streamed": "params.max_completion_tokens@chat-stream",
    "params.max_completion_tokens.unstreamed": "params.max_completion_tokens@chat",
    "params.max_tokens.streamed": "params.max_tokens@chat-stream",
    "params.max_tokens.unstreamed": "params.max_tokens@chat",
    "params.n.streamed": "params.n@chat-stream",
    "params.n.unstreamed": "params.n@chat",
    "params.stop.streamed": "params.stop.list@chat-stream",
    "params.stop.unstreamed": "params.stop.list@chat",
    "responses.defaults.include": "params.defaults.include@responses",
    "responses.defaults.metadata": "params.defaults.metadata@responses",
    "responses.defaults.nulls": "params.defaults.nulls@responses",
    "responses.defaults.replayed_item": "params.defaults.replayed_item@responses",
    "responses.defaults.store_false": "params.store@responses",
    "responses.defaults.stream_false": "params.defaults.stream_false@responses",
    "responses.defaults.text_format": "params.defaults.text_format@responses",
    "responses.defaults.truncation": "params.defaults.truncation@responses",
    "responses.history.developer": "messages.developer@responses",
    "responses.history.plain": "messages.history.user@responses",
    "responses.history.typed": "messages.text_parts.assistant@responses",
    "responses.json_schema": "structured.json_schema@responses",
    "responses.max_output_tokens.streamed": "params.max_tokens@responses-stream",
    "responses.max_output_tokens.unstreamed": "params.max_tokens@responses",
    "responses.round_trip": "tools.round_trip@responses",
    "responses.tool_choice": "tools.choice_named@responses",
    "responses.tools": "tools.call@responses",
    "structured.streamed": "structured.json_schema@chat-stream",
    "tools.no_arguments.streamed": "tools.no_arguments@chat-stream",
    "tools.no_arguments.unstreamed": "tools.no_arguments@chat",
    "tools.streamed": "tools.call@chat-stream",
    "tools.streamed_parallel": "tools.parallel@chat-stream",
    "tools.truncated.streamed": "tools.truncated@chat-stream",
    "tools.truncated.unstreamed": "tools.truncated@chat",
}
_OLD_WHOLES = ("responses.defaults", "responses.history", "responses.max_output_tokens")
_OLD_IDS = (*RENAMED, *_OLD_WHOLES)
_BORROWED = "messages.intact.streamed"
"""This part of one probe repeated another probe."""

# What the first release tested, under today's ids: the probes, an empty line, and the rules.
_FIRST_RELEASE = files("wirecheck.wire").joinpath("first_release.txt").read_text("utf-8")
_FIRST_COVERAGE = Coverage(*(tuple(block.split()) for block in _FIRST_RELEASE.split("\n\n")))
_ALSO_STREAMED = (
    "params.seed",
    "params.temperature",
    "responses.instructions",
    "structured.json_object",
    "tools.choice_none",
    "tools.choice_required",
)
"""Once these worked unstreamed, a stream was tried too. Only the summary says that it was the stream that failed."""
_REASONS = {
    "not selected": "not_selected",
    "no part is selected": "not_selected",
    "the contract does not need it": "not_needed",
    "not part of --quick": "not_quick",
    "sends long prompts": "deep_only",
    "the token budget was spent": "budget",
    "the run was interrupted": "interrupted",
    "the server stopped answering": "server_gone",
    "the server has only Chat Completions": "api_absent",
    "the server makes no embeddings": "api_absent",
    "needs ": "needs",
}
"""The first release gave a reason only in words. This table goes by how the sentence begins."""
_NOT_ASKED_FOR = ("not_selected", "not_needed", "not_quick", "deep_only")
_WORD = re.compile(rb"\w+")
_CONTROLS_WEIGHED = 30


def new_ids(old_id: str) -> list[str]:
    """Gives the ids that replace an old one, and none for any other id."""
    if old_id in _OLD_WHOLES:
        return [new for old, new in RENAMED.items() if old.startswith(f"{old_id}.")]
    return [RENAMED[old_id]] if old_id in RENAMED else []


def converted_run(run: Run) -> Run:
    run = _with_new_ids(run)
    if run.soak or any(each.purpose and each.purpose.request for each in run.exchanges):
        return run
    return replace(run, results=tuple(replace(each, control=_nearest_control(each, run)) for each in run.results))


def _nearest_control(result: Result, run: Run) -> int | None:
    """An earlier release did not store what it compared a request with, so this takes the one that differs least."""
    if len(result.deciding) != 1 or result.deciding[0] in result.controls:
        return None

    def distance(position: int) -> tuple[bool, int]:
        ours, theirs = (run.exchanges[at].request for at in (position, result.deciding[0]))
        return ours == theirs, len({*_WORD.findall(ours.body)} ^ {*_WORD.findall(theirs.body)})

    return min(result.controls[-_CONTROLS_WEIGHED:], key=distance, default=None)


def _with_new_ids(run: Run) -> Run:
    if run.results and run.covered is None:
        run = _with_modes(_with_reasons(run))
    elif run.covered is None or RENAMED.keys().isdisjoint(run.covered.probes):
        return run
    assert run.covered
    probes = tuple(name for name in run.covered.probes if name not in _OLD_IDS)
    return replace(
        run,
        results=tuple(result for result in run.results if result.id not in _OLD_IDS),
        covered=replace(run.covered, probes=probes),
        only=_converted_selection(run.only, RENAMED),
        skip=_converted_selection(run.skip, [old for old in RENAMED if old != _BORROWED]),
    )


def _converted_selection(globs: Sequence[str], old_ids: Collection[str]) -> tuple[str, ...]:
    """The result selects what `--only` or `--skip` selected through old ids too."""
    converted = []
    for typed in globs:
        glob = typed.strip().lower()
        if glob not in _OLD_IDS:
            converted.append(typed)
        converted += [RENAMED[old] for old in old_ids if _selects(glob, old) and not _selects(glob, RENAMED[old])]
    return tuple(dict.fromkeys(converted))


def _selects(glob: str, identifier: str) -> bool:
    steps = identifier.partition("@")[0].split(".")
    return any(fnmatchcase(".".join(steps[: end + 1]), glob) for end in range(len(steps)))


def _with_reasons(run: Run) -> Run:
    first_with = {each.summary: each.id for each in reversed(run.results) if each.verdict is Verdict.SKIPPED}
    # The summary of a probe was that of its first part with the same verdict.
    leads = {(each.whole_id, each.verdict): each for each in reversed(run.results) if each.is_part}
    results = []
    for result in run.results:
        if result.verdict is not Verdict.SKIPPED:
            lead = leads.get((result.id, result.verdict), result)
            result = replace(result, deciding=result.deciding or _last_treatment(lead))
        elif not result.reason:
            reason = next((code for words, code in _REASONS.items() if result.summary.startswith(words)), "")
            cause = first_with[result.summary] if reason == "needs" else ""
            result = replace(result, reason=reason, cause=RENAMED.get(cause, cause), deciding=_last_treatment(result))
        results.append(result)
    absent = run.absent or tuple(dict.fromkeys(each.layer for each in results if each.reason == "api_absent"))
    return replace(run, results=tuple(results), absent=absent)


def _last_treatment(result: Result) -> tuple[int, ...]:
    """A probe stopped once it had decided."""
    treatments = tuple(position for position in result.exchanges if position not in result.controls)
    return (treatments or result.exchanges)[-1:]


def _with_modes(run: Run) -> Run:
    """The bare ids stay, as a run of today has them too."""
    in_modes = [*_results_in_modes(run), *_limit_of_one(run)]
    results = {result.id: result for result in (*run.results, *in_modes)}
    for part in sorted((each for each in results.values() if each.is_part), key=lambda each: each.rank):
        # A whole in a mode is its worst part. A stored whole hid a part that was accepted where OpenAI refuses.
        whole = results.get(part.whole_id)
        if whole is None or (part.differs and not whole.differs):
            summary = f"{part.part}: {part.summary}" if part.differs else part.summary
            results[part.whole_id] = _under(replace(part, summary=summary), part.whole_id)
    calibration = {"modes": {CHAT.name: run.calibration}} if run.calibration else {}
    return replace(run, results=tuple(results.values()), calibration=calibration, covered=_FIRST_COVERAGE)


def _results_in_modes(run: Run) -> Iterator[Result]:
    stored = {result.id: result for result in run.results}
    with_parts = {result.feature for result in run.results if result.is_part}
    old_of = {new: old for old, new in RENAMED.items()}
    for new_id in _FIRST_COVERAGE.probes:
        old_id = old_of.get(new_id) or new_id.partition("@")[0]
        probe = ResultId.parse(old_id).feature
        # A probe could conclude before it came to its parts. Only a borrowed part did not share that verdict.
        result = stored.get(old_id if probe in with_parts or old_id == _BORROWED else probe)
        if result is None or result.reason in _NOT_ASKED_FOR:
            continue
        if old_id not in _ALSO_STREAMED:
            yield _under(result, new_id)
        elif verdict := _verdict_in(ResultId.parse(new_id).mode, result, run):
            yield _under(replace(result, verdict=verdict), new_id)


def _verdict_in(mode: str, result: Result, run: Run) -> Verdict | None:
    """Splits the one verdict of a probe that also tried a stream. A stream that failed left it `honoured`."""
    is_streamed = mode.endswith("-stream")
    if result.verdict is Verdict.ALTERED and "only unstreamed" in result.summary:
        return Verdict.IGNORED if is_streamed else Verdict.HONOURED
    if not is_streamed:
        return result.verdict
    readings = (Reading(run.exchanges[position]) for position in result.exchanges)
    streams = [reading for reading in readings if reading.request.get("stream")]
    if result.verdict is Verdict.HONOURED and streams and all(map(_is_answered, streams)):
        return Verdict.HONOURED
    return None


def _limit_of_one(run: Run) -> Iterator[Result]:
    """The first release had no such probe, but many of its probes asked for one token."""
    answered = tuple(
        position
        for position, reading in enumerate(map(Reading, run.exchanges))
        if mode_of(reading) is CHAT
        and 1 in (reading.request.get("max_tokens"), reading.request.get("max_completion_tokens"))
        and _is_answered(reading)
    )
    if answered:
        summary = "a limit of one token was answered"
        yield Result("params.limit_of_one@chat", Verdict.ACCEPTED, summary, (Verdict.ACCEPTED,), answered)


def _is_answered(reading: Reading) -> bool:
    is_whole_body = reading.end.reason == Reason.NO_FINISH_REASON and not reading.streamed
    return not reading.error and (reading.end.complete or is_whole_body)


def _under(result: Result, identifier: str) -> Result:
    return replace(result, id=identifier, **ResultId.parse(identifier)._asdict())


def with_untested_comments(written: dict[str, Any], data: bytes) -> dict[str, Any]:
    """A derived contract used to name in comments what it did not test."""
    comments = re.findall(r"^# Not tested: (\S.*?)\.?\s*$", data.decode("utf-8", "replace"), re.MULTILINE)
    listed = written.get("not_tested") or []
    if not comments or not isinstance(listed, list):
        return written
    how = "add a custom row, or run the application on this endpoint"
    return written | {"not_tested": [*listed, *({"what": what, "how": how} for what in comments)]}


def converted_contract(written: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Gives a contract of format 1 in format 2, which has no old ids. `known` has today's ids, without modes.

    Each row and waiver keeps its position, and what is wrong in it stays, so that a mistake is shown on its line.
    """
    converted = written | {"format": 2}
    if rows := as_list(written.get("rows")):
        named = {name for row in rows for name in _words(as_dict(row).get("probe"))}
        converted["rows"] = [_converted_row(row, written.get("modes"), named, known) for row in rows]
    if waivers := as_list(written.get("waivers")):
        split = [_converted_waiver(waiver, known) for waiver in waivers]
        converted["waivers"] = [each[0] for each in split] + [other for each in split for other in each[1:]]
    return converted


def _converted_row(row: Any, file_modes: object, named: Collection[str], known: Collection[str]) -> Any:
    """`named` has the ids and globs of all the file's rows."""
    modes = _words(as_dict(row).get("modes") or file_modes)
    for key in ("probe", "within"):
        if names := _words(as_dict(row).get(key)):
            beside = named if key == "probe" else ()
            converted = [new for name in names for new in _converted_name(name, modes, beside, known)]
            if converted and converted != names:
                row = row | {key: converted}
    return row


def _converted_name(name: str, modes: Collection[str], named: Collection[str], known: Collection[str]) -> list[str]:
    if name in _OLD_IDS:
        # Two rows cannot have one id, so where another row has it, this one spells its mode as a glob.
        taken = {*named, *(new for other in named if other in _OLD_WHOLES and other != name for new in new_ids(other))}
        return [_as_glob(new) if new in taken else new for new in new_ids(name)]
    converted = [name] if _matches_today(name, known) else []
    for old in [_BORROWED] if name == "messages.intact" else _old_ids_matching(name, known):
        for new in new_ids(old):
            bare, _, mode = new.partition("@")
            if not modes or (mode in modes and not fnmatchcase(ResultId.parse(new).feature, name)):
                # It stays a glob, so that a row which names the id still wins.
                converted.append(f"{_as_glob(bare)}@{mode}")
    return converted


def _converted_waiver(waiver: Any, known: Collection[str]) -> list[Any]:
    names = _words([as_dict(waiver).get("id")])
    if not names:
        return [waiver]
    glob, ids = names[0], []
    for old, new in RENAMED.items():
        by_probe = old != _BORROWED and fnmatchcase(ResultId.parse(old).feature, glob)
        if (by_probe or fnmatchcase(old, glob)) and not fnmatchcase(ResultId.parse(new).feature, glob):
            # The one streamed part of `params.stop` stood for all that is now tried in streams.
            ids.append("params.stop@chat-stream" if old == "params.stop.streamed" else new)
    if not ids or (glob not in _OLD_IDS and _matches_today(glob, known)):
        return [waiver, *(waiver | {"id": each} for each in ids)]
    return [waiver | {"id": each} for each in ids]


def _old_ids_matching(glob: str, known: Collection[str]) -> list[str]:
    """A glob gives whole probes, and parts only where it matches no whole probe."""
    matched = [name for name in (*_OLD_IDS, *known) if fnmatchcase(name, glob)]
    wholes = [name for name in matched if name.count(".") == 1]
    return [name for name in wholes or matched if name in _OLD_IDS]


def _matches_today(glob: str, known: Collection[str]) -> bool:
    """Only a glob that matched nothing but old ids does not. A name that never matched stays, to be reported."""
    return any(fnmatchcase(name, glob) for name in known) or not any(fnmatchcase(old, glob) for old in _OLD_IDS)


def _as_glob(name: str) -> str:
    return f"{name[:-1]}[{name[-1]}]"


def _words(value: object) -> list[str]:
    """Reads one word or a list of words. Anything else gives none, and is left for validation to report."""
    values = value if isinstance(value, list) else [value]
    words = [each.strip().lower() for each in values if isinstance(each, str)]
    return words if len(words) == len(values) else []

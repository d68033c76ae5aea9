"""Gives a run from before there were modes the data that its release put only into words."""

from dataclasses import replace

from wirecheck.wire.run import Result, Run
from wirecheck.wire.vocabulary import Verdict

# By how the sentence begins. That release is fixed, and so are these words.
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


def migrated(run: Run) -> Run:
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
            result = replace(result, reason=reason, cause=cause, deciding=_last_treatment(result))
        results.append(result)
    absent = run.absent or tuple(dict.fromkeys(each.layer for each in results if each.reason == "api_absent"))
    return replace(run, results=tuple(results), absent=absent)


def _last_treatment(result: Result) -> tuple[int, ...]:
    """A probe stopped once it had decided."""
    treatments = tuple(position for position in result.exchanges if position not in result.controls)
    return (treatments or result.exchanges)[-1:]

"""Runs on an imitation of a vendor's model, and says what is not as it should be."""

from tests.faults.vendor_models import MODELS
from tests.support.endpoints import KEY, endpoint
from wirecheck.contracts.judging import RowState, judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.wire.run import single_checks


def run_on(name, contract=None, *, seed=1, served_as="", **options):
    model = served_as or name
    limits = {"window": 200_000, "output_limit": 64_000} if contract else {}
    with endpoint(own_hooks=MODELS[name].hooks, models=[model], seed=seed, token_delay=0, **limits) as served:
        return run_contract(Target(served.url, model, KEY), Options(budget=5_000_000, **options), contract)


def default_run(name, *, seed=1):
    return run_on(name, seed=seed)


def faults_in(run):
    faults = [f"{each.id} is {each.verdict}: {each.summary}" for each in single_checks(run.results) if each.is_fault]
    faults += [f"{each.id}: {each.summary}" for each in run.findings if each.severity != "note"]
    return [*faults, *run.bugs, *([f"left behind: {run.left_behind}"] if run.left_behind else [])]


def run_complaints(name, run):
    """A default run is also judged by `openai-parity`, which needs all of it."""
    complaints = faults_in(run)
    named, due = {each.model_limit for each in run.results} - {""}, set(MODELS[name].refused.split(", "))
    if named != due:
        complaints.append(f"limits not named: {sorted(due - named)}; named wrongly: {sorted(named - due)}")
    complaints += _unless_held(judge(run))
    return complaints + (_unless_held(judge(run, load_contract("openai-parity"))) if name.startswith("gpt") else [])


def contract_complaints(name, contract, *, seed=1):
    """`contract` may end in @NAME, under which the model is then served."""
    source, _, served_as = contract.partition("@")
    loaded = load_contract(source)
    judgement = judge(run_on(name, loaded, seed=seed, served_as=served_as), loaded)
    if contract in MODELS[name].fails.split():
        return [] if judgement.state == "fails" else [f"it should fail, but {judgement.state}"]
    return _unless_held(judgement)


def _unless_held(judgement):
    if judgement.state == "holds":
        return []
    rows = [*judgement.rows_in(RowState.FAILED), *judgement.rows_in(RowState.UNDECIDED)]
    return [f"{judgement.contract}: {row.id} {row.state}: {row.summary}" for row in rows] or [judgement.caveat]

"""`diff`, `--baseline` and `pair` on embeddings that no longer fit a stored index."""

import json
import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import pytest

from tests.support.contracts import check, contract_of, mock, wirecheck, written
from wirecheck.contracts.embedding_space import SPACE_DIFFERS, SPACE_NOT_COMPARED
from wirecheck.contracts.judging import judge
from wirecheck.diff.runs import diff_runs
from wirecheck.diff.spaces import compare_vectors, difference_in_words, least_cosine_for
from wirecheck.proxy.masking import without_content
from wirecheck.wire.runfile import exchange_to_json

BASIC = ("endpoint.chat", "embeddings.basic", "embeddings.dimensions")
APP = "rows: [probe: endpoint.chat, probe: embeddings.basic]"
MAKE_AGAIN = "You must compute your stored vectors again"
BATCH = {"model": "mock-1", "input": ["One cat.", "Two ships sail.", "Nothing."], "encoding_format": "base64"}


@cache
def run_of(*faults, only=BASIC):
    with mock(*faults) as url:
        return check(url, only=only)


def rewritten(run, change, chosen=lambda request: True):
    """The run with each list of numbers changed, in the replies to the chosen requests."""
    exchanges = list(run.exchanges)
    for position, each in enumerate(exchanges):
        if each.request.url.endswith("/embeddings") and chosen(json.loads(each.request.body)):
            body = json.loads(each.response.body)
            for item in (item for item in body["data"] if isinstance(item["embedding"], list)):
                item["embedding"] = change(item["embedding"])
            exchanges[position] = replace(each, response=replace(each.response, body=json.dumps(body).encode()))
    return replace(run, exchanges=tuple(exchanges))


def noisy(vector, size):
    """Moves it by about this share of its length."""
    random = Random(str(vector))
    moved = [value + random.gauss(0, size / math.sqrt(len(vector))) for value in vector]
    return [value / math.hypot(*moved) for value in moved]


def space_changes(diff):
    return [change for change in diff.changes if change.kind == "space"]


def words(result):
    return " ".join(result.output.split())


@pytest.mark.parametrize(
    ("fault", "state", "said"),
    [
        ("emb-other-space", "other_space", MAKE_AGAIN),
        ("emb-other-size", "other_size", f"192 dimensions, not 256. {MAKE_AGAIN}"),
        ("emb-not-normalised", "other_scale", "no longer normalised"),
    ],
)
def test_vectors_that_do_not_fit_are_a_regression(fault, state, said):
    diff = diff_runs(run_of(), run_of(fault))
    [change] = space_changes(diff)
    assert (diff.embedding_space, change.effect, diff.exit_status) == (state, "regression", 1)
    assert said in change.summary and change.exchanges_before and change.exchanges_after


@pytest.mark.parametrize(("size", "state"), [(0.1, "same"), (0.35, "other_space")])
def test_noise_is_the_same_space_and_drift_is_not(size, state):
    assert diff_runs(run_of(), rewritten(run_of(), lambda vector: noisy(vector, size))).embedding_space == state


def test_a_small_move_counts_where_all_texts_lie_close_together():
    old = {"a": [1, 0.2, 0, 0], "b": [1, 0, 0.2, 0]}
    new = {text: [*vector[:3], 0.1] for text, vector in old.items()}
    found = compare_vectors(old, new, least_cosine_for(old.values()))
    assert found.cosine > 0.99 and found.state == "other_space" and "drifted" in difference_in_words(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["emb-vectors-swapped", "emb-batch-vectors-corrupt", "emb-dimensions-ignored", "emb-base64-ignored"]
)
def test_a_fault_of_another_probe_is_not_another_space(fault):
    assert diff_runs(run_of(only=("embeddings",)), run_of(fault, only=("embeddings",))).embedding_space == "same"


def test_one_text_from_another_backend_is_seen_and_an_unsteady_first_run_proves_nothing():
    other = rewritten(run_of(), lambda vector: vector[::-1])
    mixed = replace(run_of(), exchanges=run_of().exchanges + other.exchanges)
    assert diff_runs(run_of(), mixed).embedding_space == "other_space"
    diff = diff_runs(mixed, run_of())
    assert (diff.embedding_space, diff.exit_status) == ("not_compared", 3)


def test_a_contract_minds_only_what_it_uses(tmp_path):
    cut_otherwise = rewritten(run_of(), lambda vector: vector[::-1], lambda request: "dimensions" in request)
    for after, rows, effect in [
        (run_of("emb-other-space"), "rows: [probe: endpoint.chat]", "tolerated"),
        (run_of("emb-other-space"), APP, "regression"),
        (cut_otherwise, APP, "tolerated"),
        (cut_otherwise, "rows: [probe: embeddings.dimensions]", "regression"),
    ]:
        [change] = space_changes(diff_runs(run_of(), after, contract_of(tmp_path, rows)))
        assert change.effect == effect, rows


@pytest.mark.parametrize("given", ["Hi", ["Hi", "Bye"]])
def test_the_applications_own_dimensions_are_compared(tmp_path, given):
    row = {"custom": "own", "api": "embeddings", "request": {"input": given, "dimensions": 200}}
    contract = contract_of(tmp_path, json.dumps({"rows": [row]}))
    with mock() as url:
        before = check(url, contract)
    after = rewritten(before, lambda vector: vector[::-1], lambda request: "dimensions" in request)
    assert diff_runs(before, before, contract).embedding_space == "same"
    assert "`dimensions` at 200" in diff_runs(before, after, contract).regressions[0].summary


def test_what_was_not_compared_is_never_the_same(tmp_path):
    chat = run_of(only=("endpoint.chat",))
    assert diff_runs(chat, chat).embedding_space is None
    for runs in ((chat, run_of()), (run_of(), chat)):
        diff = diff_runs(*runs)
        assert (diff.embedding_space, space_changes(diff)[0].effect, diff.exit_status) == (
            "not_compared",
            "undecided",
            0,
        )
    diff = diff_runs(chat, run_of(), contract_of(tmp_path, APP))
    assert diff.exit_status == 3 and "the first run has no vectors" in diff.caveat


def test_only_a_contract_with_embeddings_lists_the_space_as_not_tested(tmp_path):
    assert SPACE_NOT_COMPARED in judge(run_of(), contract_of(tmp_path, APP)).not_tested
    assert not judge(run_of(), contract_of(tmp_path, "rows: [probe: endpoint.chat]")).not_tested


@pytest.mark.slow
def test_each_target_is_held_to_the_space_of_a_run_that_an_earlier_release_saved(tmp_path):
    baseline, contract = Path(__file__).with_name("baselines") / "embeddings.json.gz", written(tmp_path, APP)
    with mock(key=None) as same, mock("emb-other-space", key=None) as other:
        alone = wirecheck("check", same, "--contract", contract)
        held = wirecheck("check", same, "--contract", contract, "--baseline", baseline)
        targets = written(tmp_path, f"a: {{url: '{same}'}}\nb: {{url: '{other}'}}", "targets.yaml")
        both = wirecheck("check", "--targets", targets, "--contract", contract, "--baseline", baseline)
    assert alone.exit_code == 0 and SPACE_NOT_COMPARED.what in words(alone)
    assert held.exit_code == 0 and "space is the same" in words(held)
    assert SPACE_NOT_COMPARED.what not in words(held)
    assert both.exit_code == 1 and words(both).count(MAKE_AGAIN) == 1 and "of b 1 regression" in words(both)
    assert SPACE_DIFFERS.what in words(both) and SPACE_DIFFERS.what not in words(held)


def paired(folder, request, *arguments):
    (folder / "request.json").write_text(json.dumps(request))
    result = wirecheck("pair", folder / "request.json", *arguments, "--json", folder / "pair.json")
    return result, json.loads((folder / "pair.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "status", "kind", "said"),
    [
        ("emb-other-size", 1, "embedding_space", "192 dimensions, not 256"),
        ("emb-other-space", 1, "embedding_space", MAKE_AGAIN),
        ("emb-vectors-swapped", 1, "shape", "under other inputs' indexes"),
        ("legal-embeddings-reordered", 0, "none", "No difference"),
    ],
)
def test_pair_says_what_became_of_the_vectors(tmp_path, fault, status, kind, said):
    with mock() as old, mock(fault) as new:
        result, found = paired(tmp_path, BATCH, old, new)
    assert (result.exit_code, found["kind"]) == (status, kind) and said in words(result)


def test_pair_expects_another_size_without_dimensions(tmp_path):
    with mock() as url:
        result, _ = paired(tmp_path, BATCH | {"dimensions": 8}, url, "--without", "dimensions")
    assert result.exit_code == 0 and "A 8 dimensions B 256 dimensions" in words(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "is_masked", "status"),
    [("emb-other-space", False, 1), ("emb-other-space", True, 3), ("emb-other-size", True, 1)],
)
def test_pair_on_a_recording_whose_content_may_be_masked(tmp_path, fault, is_masked, status):
    recorded = next(each for each in run_of().exchanges if each.request.url.endswith("/embeddings"))
    line = {"format": 1, **exchange_to_json(without_content(recorded) if is_masked else recorded)}
    with mock(fault) as url:
        result, found = paired(tmp_path, line, url)
    assert (result.exit_code, found["could_not_tell"]) == (status, "vectors" if status == 3 else None)


def test_among_the_users_texts_one_that_is_cut_differs_and_one_that_is_noisier_does_not():
    old = {str(number): noisy([float(number == at) for at in range(64)], 0.1) for number in range(9)}
    assert compare_vectors(old, old | {"0": noisy(old["0"], 0.2)}).state == "same"
    assert "1 of 9 texts differ" in difference_in_words(compare_vectors(old, old | {"0": noisy(old["0"], 1)}))

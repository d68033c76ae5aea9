"""A derived contract holds on the server that was recorded, and on no mutant of it in silence."""

from itertools import filterfalse, islice

import pytest

from benchmarks.mutation.privacy import leaks
from benchmarks.mutation.subject import OWN_RECORDINGS, Outcome, Subject
from tests.support.recorded import each_recorded_client, needs_recordings
from wirecheck.contracts.judgement import RowState, State

SEED = 1

pytestmark = pytest.mark.slow


def check(subject, sample):
    run, judgement = subject.clean
    assert judgement.state is State.HOLDS, judgement.rows_in(RowState.FAILED, RowState.UNDECIDED)
    assert run.cost.input_tokens + run.cost.output_tokens <= subject.allowed_tokens
    assert leaks(subject.recording, subject.contract_text) == []
    trials = [subject.trial(mutant) for mutant in islice(filterfalse(subject.is_inert, subject.shuffled(SEED)), sample)]
    assert len(trials) == sample
    assert [f"{trial.mutant.name} {trial.said}" for trial in trials if trial.outcome is Outcome.SILENT] == []


@pytest.mark.parametrize("path", OWN_RECORDINGS, ids=lambda path: path.name.partition(".")[0])
def test_an_application(path, tmp_path):
    check(Subject(path, tmp_path), sample=9)


@needs_recordings
@each_recorded_client
def test_a_client(path, tmp_path):
    check(Subject(path, tmp_path), sample=2)

"""A count shows that a note arrived only if it rises by what the note weighs."""

import json

import pytest

from tests.probes.test_partial_faults import changing, functions, in_messages
from tests.support.endpoints import endpoint
from wirecheck.experiment.prompts import NOTE
from wirecheck.probes.witness.arrival import Arrival, arrival_of_marks, whole_marks


@pytest.mark.parametrize(
    ("added", "marks", "arrival", "whole"),
    [
        (20, 1, Arrival.WHOLE, 1),
        (18, 1, Arrival.WHOLE, 1),
        (17, 1, Arrival.CUT, 0),
        (3, 1, Arrival.CUT, 0),
        (2, 1, Arrival.LOST, 0),
        (-5, 1, Arrival.LOST, 0),
        (30, 1, Arrival.OTHER, 1),
        (40, 1, Arrival.WHOLE, 2),
        (57, 3, Arrival.WHOLE, 3),
        (54, 3, Arrival.CUT, 2),
        (40, 3, Arrival.CUT, 2),
        (380, 20, Arrival.CUT, 19),
    ],
)
def test_what_a_count_shows_of_marks_of_20_tokens(added, marks, arrival, whole):
    assert (arrival_of_marks(added, marks, 20), whole_marks(added, 20)) == (arrival, whole)


MODELS = {"plain": (), "weak": ("weak-model",), "thinking": ("thinks-at-length",)}
CHANGES = {
    "whole": (NOTE, "honoured"),
    "start_cut": (NOTE.partition(". ")[2], "altered"),
    "end_cut": (NOTE.partition(" Keep")[0], "altered"),
    "lighter": ("This text was taken out by a filter on the way here.", "altered"),
    "heavier": (
        "This text was taken out by a filter on the way here, " * 2 + "and that is all there is.",
        "inconclusive",
    ),
}


def verdict_on(probe, faults, front):
    with endpoint(*faults, front=front, token_delay=0) as served:
        return served.check(only=(probe,), modes=("chat",)).result(f"{probe}@chat").verdict


def in_messages_of(role, text):
    def change(message):
        if message["role"] == role:
            message["content"] = json.loads(json.dumps(message["content"]).replace(NOTE, text))

    return in_messages(change)


def in_developer_messages(text):
    return in_messages_of("developer", text)


def in_descriptions(text):
    return changing(
        lambda body: [
            each.update(description=each.get("description", "").replace(NOTE, text)) for each in functions(body)
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("faults", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize(("text", "verdict"), CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(
    ("probe", "front"), [("messages.developer", in_developer_messages), ("tools.descriptions.tool", in_descriptions)]
)
def test_a_note_that_is_cut_or_replaced_is_no_pass(probe, front, text, verdict, faults):
    assert verdict_on(probe, faults, front(text)) == verdict


@pytest.mark.slow
@pytest.mark.parametrize("model", ["weak", "thinking"])
def test_a_note_that_lacks_only_its_last_words_is_no_pass(model):
    front = in_developer_messages(NOTE.removesuffix(" it very soon."))
    assert verdict_on("messages.developer", MODELS[model], front) == "altered"


@pytest.mark.slow
def test_a_small_cut_after_the_code_word_shows_in_the_generated_requests():
    with endpoint(front=in_messages_of("system", NOTE.partition(" asked")[0]), token_delay=0) as served:
        run = served.check(only=("messages.system", "messages.pairs"), modes=("chat",))
    assert run.result("messages.pairs@chat").reason == "notes_dropped"

"""Features that a server should simply accept, or refuse."""

from wirecheck.experiment.declaration import ACCEPTED, REJECTED, Case, Confirmation, feature
from wirecheck.experiment.outcome import Outcome, accepted, altered, skipped
from wirecheck.experiment.prompts import FILLER, LINES, LINES_TOKENS, assistant, to_copy, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, form, inserting, opening, setting, special_value
from wirecheck.probes.witness.forms import acceptance, acceptance_alone
from wirecheck.wire.prompt import Prompt


@feature(
    "params.unknown_field",
    "Is a field that does not exist refused?",
    form("a made-up field", "unknown_field"),
    Confirmation.ACCEPTANCE,
    impact="A mistyped parameter is silently dropped, so a 200 does not show that the server understood the request.",
    remedy="Do not take a 200 as proof that a field works.",
    fix="Refuse an unknown field with 400.",
    expected=REJECTED,
)
async def unknown_field(trial: Trial) -> Outcome:
    """Add a made-up field to a request that works."""
    return await acceptance_alone(trial)


@feature(
    "params.user",
    "Is the user field accepted?",
    setting("the user field", user="user-1"),
    Confirmation.ACCEPTANCE,
    impact="Every request of an application that labels its end users fails.",
    remedy="Leave the field out.",
    fix="Accept `user`. It does not need to have an effect.",
    expected=ACCEPTED,
)
async def user_label(trial: Trial) -> Outcome:
    """Add the field to a request that works. It has no effect that can be seen from outside."""
    return await acceptance_alone(trial)


@feature(
    "params.store",
    "Is store: false accepted?",
    setting("the store field", store=False),
    Confirmation.ACCEPTANCE,
    impact="Every request fails in frameworks that send this field by default.",
    remedy="Switch off the framework's store setting for this endpoint.",
    fix="Accept `store: false`.",
    expected=ACCEPTED,
)
async def store(trial: Trial) -> Outcome:
    """Add the field to a request that works. It has no effect that can be seen from outside."""
    return await acceptance_alone(trial)


async def _no_limit(trial: Trial) -> Outcome:
    bounded = trial.prompt(to_copy(LINES), LINES_TOKENS)
    if (whole := await trial.control(bounded)).ran_out:
        return skipped("needs_reply_that_ends")
    reply = await trial.treat(trial.use.add(bounded), control=bounded)
    if reply.hit_limit and len(reply.first.text) < len(whole.first.text):
        return altered("default_limit_is_low", reply, whole, words=len(reply.first.text.split()))
    return accepted("answered", reply, what=trial.use.what)


_DEFAULTS: dict[str, Use | Case] = {
    "stream_false": form("stream: false", "stream_false"),
    "logprobs_false": form("logprobs: false", "logprobs_false"),
    "n_one": form("n: 1", "n_one"),
    "text_format": form("the plain text format", "text_format"),
    "service_tier": form("service_tier", "service_tier"),
    "prompt_cache_key": form("prompt_cache_key", "prompt_cache_key"),
    "safety_identifier": form("safety_identifier", "safety_identifier"),
    "nulls": form("null for a field that is not set", "nulls"),
    "include": form("an empty include", "include"),
    "metadata": form("metadata", "metadata"),
    "truncation": form("truncation: disabled", "truncation"),
    "replayed_item": after(
        inserting(opening, user(FILLER), assistant(FILLER)), form("an output item sent back whole", "replayed_item")
    ),
    "no_limit": Case(
        Use(
            "a request without a limit",
            lambda prompt: prompt.but(limit=None),
            lambda prompt: prompt.but(limit=prompt.limit or LINES_TOKENS),
        ),
        _no_limit,
        Confirmation.ANSWER,
    ),
}


@feature(
    "params.defaults",
    "Are the default values that SDKs send explicitly accepted?",
    _DEFAULTS,
    Confirmation.ACCEPTANCE,
    impact="Every request can fail, because SDKs and frameworks send these fields even when the application does not "
    "use them.",
    remedy="Strip the field that the result names.",
    fix="Accept a field that has its default value, and treat null as absent.",
    expected=ACCEPTED,
)
async def defaults(trial: Trial) -> Outcome:
    """Send fields that change nothing, all in one request.

    If that fails, send each alone. Also send a request without a token limit.
    """
    trial.uses = {part: use for part, use in trial.uses.items() if isinstance(_DEFAULTS[part], Use)}
    return await acceptance(trial)


def _with_logprobs(prompt: Prompt) -> Prompt:
    return prompt.but(logprobs=True)


@feature(
    "params.edges",
    "Are values at the edges of their ranges accepted?",
    {
        "top_p_zero": special_value("a top_p of 0", "top_p", 0, 0.5, lambda value: value == 0),
        "negative_seed": special_value("a negative seed", "seed", -5, 1, lambda value: value < 0),
        "no_top_logprobs": after(
            _with_logprobs, special_value("a top_logprobs of 0", "top_logprobs", 0, 1, lambda value: value == 0)
        ),
        "no_stream_usage": form("include_usage: false", "no_stream_usage"),
        "newline_stop": special_value(
            "line breaks as a stop string", "stop", ("\n\n\n",), ("END",), lambda stops: "\n\n\n" in stops
        ),
        "top_p_one": special_value("a top_p of 1", "top_p", 1.0, 0.5, lambda value: value == 1),
        "negative_presence": special_value("a presence_penalty below 0", "presence_penalty", -2, 0.5, lambda v: v < 0),
        "negative_frequency": special_value(
            "a frequency_penalty below 0", "frequency_penalty", -2.0, 0.5, lambda value: value < 0
        ),
        "large_seed": special_value("a seed beyond 32 bits", "seed", 2**40 + 5, 1, lambda value: value >= 2**32),
        "most_top_logprobs": after(
            _with_logprobs, special_value("a top_logprobs of 20", "top_logprobs", 20, 1, lambda value: value > 5)
        ),
    },
    Confirmation.ACCEPTANCE,
    impact="A value that is valid at OpenAI fails here, although the parameter works in general.",
    remedy="Use a value that is slightly inside the range.",
    fix="Accept the whole documented range.",
    expected=ACCEPTED,
)
async def edges(trial: Trial) -> Outcome:
    """Send each edge value. A value counts as refused only if an ordinary value of the same field is accepted."""
    return await acceptance(trial)

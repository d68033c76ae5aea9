"""The way from a failed row to the recorded exchange that it stands for."""

import shlex

from wirecheck.contracts.judgement import JudgedRow, RecordedExchange
from wirecheck.engine.target import KEY_VARIABLE
from wirecheck.experiment.calls import EMBEDDINGS
from wirecheck.wire.credentials import MASK
from wirecheck.wire.curl import key_variable_of
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Run

_USUAL_KEY_HEADERS = ("authorization", "x-api-key")


def recorded_words(recorded: RecordedExchange) -> str:
    return f"exchange {recorded.exchange} of {recorded.recording or 'the recording'}"


def pair_command(recorded: RecordedExchange, row: JudgedRow, run: Run) -> str:
    """Sends that exchange where the row's own request went. The run has its secrets masked, and so has this."""
    url, model, options = run.target.base_url, run.target.model, []
    setting = ""
    own = [at for at in row.exchanges if not (row.result and at in row.result.controls)]
    if own:
        reading = Reading(run.exchanges[own[-1]])
        request = reading.exchange.request
        model = as_str(reading.request.get("model")) or model
        if reading.api is Api.EMBEDDINGS:
            # Embeddings may have a URL of their own.
            before, _, query = request.url.rpartition(EMBEDDINGS)
            url = before + query
        if key_variable_of(reading.exchange) != KEY_VARIABLE:
            # The endpoint's key must not go there, also where that URL needs no key.
            setting = f'{KEY_VARIABLE}="${key_variable_of(reading.exchange)}" '
        secret = [name for name, value in request.headers.items() if MASK in value]
        if len(secret) == 1 and secret[0] not in _USUAL_KEY_HEADERS:
            options += ["--auth-header-a", secret[0]]
    if model:
        options += ["--model-b", model]
    file = f"./{recorded.recording}" if recorded.recording.startswith("-") else recorded.recording
    return setting + shlex.join(["wirecheck", "pair", file, url, "--exchange", recorded.exchange, *options])

"""Faults that show only when one request is held against another."""

from collections.abc import Iterator, Sequence

from wirecheck.gateway.differences import Disparity, Kind
from wirecheck.gateway.pairs import RequestPair
from wirecheck.wire.modes import answer_of
from wirecheck.wire.reading import Api

Found = tuple[Disparity, RequestPair]


def strayed_models(pairs: Sequence[RequestPair]) -> Iterator[Found]:
    """A gateway may rename the model, but to the same name as in the first request between these two APIs."""
    usual: dict[tuple[Api | None, Api | None], object] = {}
    for pair in pairs:
        if pair.upstream:
            model = pair.upstream.request.get("model")
            if model != (first := usual.setdefault((pair.client.api, pair.upstream.api), model)):
                before = {"model": pair.client.request.get("model"), "which elsewhere is": first}
                yield Disparity("request.model", Kind.CHANGED, "", before, {"model": model}), pair


def reused_call_ids(pairs: Sequence[RequestPair]) -> Iterator[Found]:
    """Two calls with one id cannot stand in one conversation."""
    origins: dict[str, str] = {}
    for pair in pairs:
        if pair.upstream and pair.alone and pair.probes[0].startswith("reply."):
            given, got = (answer_of(each).turn.calls for each in (pair.upstream, pair.client))
            for old, new in zip(given, got, strict=False):
                if new.id and origins.setdefault(new.id, old.id) != old.id and len(given) == len(got):
                    yield Disparity("reply.call_id", Kind.CHANGED, "the id of an earlier call", old.id, new.id), pair

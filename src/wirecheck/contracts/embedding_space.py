"""One run cannot show that an endpoint's vectors fit a stored index. Only the old endpoint's run can."""

from collections.abc import Iterable
from dataclasses import replace

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.format import NotTested
from wirecheck.contracts.judgement import JudgedRow, Judgement
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.reading import Api

SPACE_NOT_COMPARED = NotTested(
    what="whether stored vectors still fit, since the embedding space was not compared",
    how="check the old endpoint with --json old.json, and this one with --baseline old.json",
)
SPACE_DIFFERS = NotTested(
    what="search in your stored index, which the new vectors do not fit",
    how="compute the stored vectors again, and run the application",
)


def dimensions_used(rows: Iterable[JudgedRow], evidence: Evidence) -> set[int | None]:
    """The values of `dimensions` with which these rows got embeddings. None stands for a request without it."""
    readings = (evidence.replies[at].reading for row in rows if row.result for at in row.result.exchanges)
    return {as_int(each.request.get("dimensions")) for each in readings if each.api is Api.EMBEDDINGS and each.ok}


def with_space_compared(judgement: Judgement, *, is_same: bool) -> Judgement:
    """The rows can all pass in another space, and the verdict must not stand bare then."""
    if SPACE_NOT_COMPARED not in judgement.not_tested:
        return judgement
    others = tuple(each for each in judgement.not_tested if each != SPACE_NOT_COMPARED)
    return replace(judgement, not_tested=others if is_same else (*others, SPACE_DIFFERS))

"""Refuses a selection that would test nothing, or not what the caller meant."""

from collections.abc import Sequence
from difflib import get_close_matches

from wirecheck.api.errors import NothingToJudge, UsageError
from wirecheck.contracts.contract import Contract
from wirecheck.contracts.names import is_row_of_a_contract
from wirecheck.contracts.running import Needs
from wirecheck.contracts.subjects import ids_of, is_selected
from wirecheck.engine.selection import Options, selected, selects
from wirecheck.probes.catalogue import result_ids
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.migration import new_ids


def own_ids_of(needs: Needs, options: Options, contract: Contract | None) -> list[str]:
    """What a glob can name beside the probes and the rules."""
    ids = [name for probe in needs.extra for name in probe.ids]
    if contract and (options.only or options.skip):
        ids += [name for row in contract.every_row for name in ids_of(row)]
    return ids


def refuse_bad_selection(needs: Needs, options: Options, contract: Contract | None) -> None:
    own_ids = own_ids_of(needs, options, contract)
    refuse_unknown_globs(options, own_ids)
    if needs.extra:
        return
    if contract and not any(is_selected(row, options) for row in contract.every_row):
        raise NothingToJudge(f'--only, --skip and --mode leave no row of the contract "{contract.name}" to judge')
    _refuse_empty_selection(needs.options, own_ids)


def refuse_unknown_globs(options: Options, extra_ids: Sequence[str] = ()) -> None:
    if options.quick and options.deep:
        raise UsageError("--quick and --deep cannot be used together")
    probe_ids = list(result_ids())
    for glob in (*options.only, *options.skip):
        if not any(selects(identifier, [glob], []) for identifier in (*probe_ids, *RULES, *extra_ids)):
            if is_row_of_a_contract(glob):
                raise UsageError(
                    f"{glob!r} names a row that this run does not have. Give its --contract or --replay too"
                )
            if renamed := new_ids(glob.strip().lower()):
                raise UsageError(f"{glob!r} is now {', '.join(renamed)}")
            by_name = [identifier for identifier in probe_ids if identifier.endswith(f".{glob}")]
            nearest = by_name or get_close_matches(glob, probe_ids, 1)
            hint = f"Did you mean {nearest[0]}?" if nearest else "`wirecheck explain` lists the ids"
            raise UsageError(f"{glob!r} matches no probe. {hint}")


def _refuse_empty_selection(options: Options, extra_ids: Sequence[str] = ()) -> None:
    refuse_unknown_globs(options, extra_ids)
    if not selected(options) and (options.only or options.skip or options.modes):
        raise UsageError("--only, --skip and --mode leave no probe to run. Long probes need --deep")

"""What `measure`, `assess` and `extract --pooled` share: inputs in, a line for each trouble, a table out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import check_output
from privsdk._core.terminal import count, say, with_progress
from privsdk._tables.analysis import Analysis
from privsdk._tables.listing import Listing
from privsdk._tables.segments import Found


def list_inputs(
    analysis: Analysis[Any], inputs: list[Path], track: int | None, channel: int | None
) -> Listing:
    listing = Listing(track, channel)
    for given in dict.fromkeys(inputs):
        analysis.add_to(listing, given)
    return listing


def run_all(
    analysis: Analysis[Found], listing: Listing, jobs: int, *, warn: bool = True
) -> list[Found | PrivsdkError]:
    results = {}
    ended = analysis.run(listing.entries, jobs)
    for index, result in with_progress(ended, len(listing.entries), analysis.doing, "recordings"):
        results[index] = result
        if isinstance(result, PrivsdkError):
            say(f"error: {result}", err=True)
        elif warn:
            for warning in result.warnings:
                say(f"warning: {listing.entries[index].name}: {warning}", err=True)
    return [results[index] for index in range(len(results))]


def write_all(
    analysis: Analysis[Found], listing: Listing, jobs: int, output: Path, inputs: Sequence[Path | None]
) -> bool:
    """Write the table and say what it holds. Return whether no recording failed."""
    check_output(output, [*filter(None, inputs), *listing.paths], analysis.kind)
    results = run_all(analysis, listing, jobs)
    analysis.write(output, listing, results)
    found = [result for result in results if not isinstance(result, PrivsdkError)]
    reasons = Counter(result.reason for result in found if analysis.is_empty(result))
    causes = ", ".join(f"{times} {reason}" for reason, times in reasons.most_common())
    say(
        f"{output}: {count(len(results), 'recording')}: {len(found) - reasons.total()} {analysis.done}, "
        f"{reasons.total()} without a result{f' ({causes})' if causes else ''}, "
        f"{len(results) - len(found)} failed"
    )
    say_prefixed(analysis.columns, analysis.titles(listing))
    say_ignored(listing)
    return len(found) == len(results)


def say_prefixed(names: Sequence[str], titles: Sequence[str]) -> None:
    if moved := [(name, title) for name, title in zip(names, titles, strict=True) if name != title]:
        (name, title), more = moved[0], f", and likewise {len(moved) - 1} more" * (len(moved) > 1)
        say(f"Your column {name} is kept as it was; privsdk's own is {title}{more}")


def say_ignored(listing: Listing, *, err: bool = False) -> None:
    if listing.ignored:
        say(
            f"Ignored {count(len(listing.ignored), 'file')} without audio, such as {listing.ignored[0]}",
            err=err,
        )
    if listing.passed_over:
        say(
            f"warning: {count(len(listing.passed_over), 'recording')} beside feature files went unscored, "
            f"such as {listing.passed_over[0]}; to score recordings, name them or give a manifest",
            err=True,
        )

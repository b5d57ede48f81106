"""Any annotation file as one table of queries, with its bad spans repaired by one rule.

A span is clipped to its video. A query left with no span, or without a sentence, is dropped, unless it is a
test query: that one stays, to be scored. A span far past its video is an error.
"""

import gc
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import UserError
from ..records import Query
from .layouts import SPLIT_NAME
from .rows import LayoutError, Reading, Row, listed
from .sources import read_file, source_files
from .times import HOUR_S

# Published spans overrun by up to 14%, or 1.5 s. Frame numbers overrun many times over.
FAR_PAST_FACTOR = 1.5
FAR_PAST_MARGIN_S = 2.0
EXAMPLES = 5  # queries named in one message
_OUTSIDE = "span outside the video"


@dataclass(frozen=True)
class Annotations:
    queries: tuple[Query, ...]
    repairs: dict[str, int] = field(default_factory=dict)  # what was done -> to how many queries
    warnings: tuple[str, ...] = ()
    source: str = "annotations"  # the file, for messages

    @property
    def dropped(self) -> int:
        return sum(count for repair, count in self.repairs.items() if repair.endswith("dropped"))

    @property
    def labelled(self) -> bool:
        """Whether every query has times, and so can be scored."""
        return all(query.windows_s for query in self.queries)


class NoQueries(UserError):
    """An annotation file that is empty, or only a header."""


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A large file makes many small objects and no cycles. Searching them would take much of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting()
def read_annotations(
    path: Path,
    *,
    test: bool = False,
    unlabelled: bool = False,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> Annotations:
    """Read a file in any known layout, or a folder of them.

    With `test`, no query is dropped. With `unlabelled`, the queries may all lack times; with both, any may.
    Of a file that holds several splits, `split` is read: by default test with `test`, and otherwise train.
    """
    rows, notes = list[Row](), list[str]()
    for file in source_files(path):
        name = file.name if file == path else file.relative_to(path).as_posix()
        reading = Reading(name.removesuffix(file.suffix), columns or {}, fps)
        try:
            found = _one_split(read_file(file, reading), split or ("test" if test else "train"), reading)
            _check_times(found, reading, test=test, unlabelled=unlabelled)
        except LayoutError as error:
            raise UserError(f"{file}: {error}") from error
        rows += found if file == path else [replace(row, place=f"{name}, {row.place}") for row in found]
        notes += [f"{file}: {note}" for note in reading.notes]
    if not rows:
        raise NoQueries(
            " ".join([*notes, f"{path}: it holds no queries. Add rows of video,start,end,query."])
        )
    try:
        queries = _queries(rows)
    except LayoutError as error:
        raise UserError(f"{path}: {error}") from error
    timed = [query for query in queries if query.windows_s]
    annotations = Annotations(queries, {}, (*notes, *_doubts(path, rows)), str(path))
    repaired = _repair(annotations, timed, test=test, real=False)
    if len(timed) == len(queries):
        return repaired
    by_qid = {query.qid: query for query in repaired.queries}
    return replace(repaired, queries=tuple(by_qid.get(query.qid, query) for query in queries))


def fit_to_videos(annotations: Annotations, durations_s: Mapping[str, float], *, test: bool) -> Annotations:
    """Give queries their videos' real durations, and repair the spans that then do not fit."""
    queries = [
        replace(query, duration_s=durations_s[query.video]) if query.video in durations_s else query
        for query in annotations.queries
    ]
    return _repair(annotations, queries, test=test, real=True)


def _one_split(rows: list[Row], wanted: str, reading: Reading) -> list[Row]:
    """Keep a file's splits apart."""

    def meaning(name: str) -> str:
        plain = SPLIT_NAME.fullmatch(name) if name.isalpha() else None
        return plain[1].lower().replace("dev", "val") if plain else name

    counts = Counter(row.split for row in rows)
    chosen = {name for name in counts if meaning(name) == meaning(wanted)}
    if len(counts) < 2 or not (chosen or any(map(SPLIT_NAME.fullmatch, counts))):
        return rows
    if not chosen:
        raise LayoutError(
            f"it holds the splits {listed(counts)}, and none is {wanted!r}. Choose one with --split. For a "
            "run, write it to a file of its own: `hvsarn annotations FILE --split NAME > NAME.csv`."
        )
    if others := [f"{name!r} ({count:,})" for name, count in counts.items() if name not in chosen]:
        reading.notes.append(
            f"read its {wanted} split, and not the queries of {', '.join(others[:EXAMPLES])}."
        )
    return [row for row in rows if row.split in chosen]


def _check_times(rows: Sequence[Row], reading: Reading, *, test: bool, unlabelled: bool) -> None:
    untimed = [row for row in rows if not row.windows_s]
    if untimed and len(untimed) == len(rows):
        problem = (
            "it gives no times, so `hvsarn predict` can answer its queries, but they cannot be scored or "
            f"trained on. {reading.found()} If some of those are times, name them with `dataset.columns` or "
            "`--column start=HEADING --column end=HEADING`."
        )
        if not unlabelled:
            raise LayoutError(problem)
        reading.notes.append(problem)
    elif untimed:
        problem = f"{untimed[0].place}: this query has no start and end, and others have"
        if not (unlabelled and test):
            raise LayoutError(f"{problem}. Add them, or remove it.")
        reading.notes.append(f"{problem}, so the file cannot be scored.")


def _queries(rows: Sequence[Row]) -> tuple[Query, ...]:
    """Number the rows, tidy their white space, and give all of a video's rows its one duration."""
    timed: dict[str, Row] = {}
    for row in rows:
        if row.duration_s:
            first = timed.setdefault(row.video, row)
            if row.duration_s != first.duration_s and not math.isclose(
                row.duration_s, first.duration_s or 0, rel_tol=0.01, abs_tol=0.5
            ):
                raise LayoutError(
                    f"{row.place}: {row.video} lasts {row.duration_s:g} s, but {first.duration_s:g} s at "
                    f"{first.place}. The duration is the whole video's, not the moment's."
                )
    queries, places = [], dict[str, str]()
    for number, row in enumerate(rows):
        qid = number if row.qid is None else row.qid
        if (key := str(qid)) in places:
            raise LayoutError(f"{row.place}: qid {qid} is taken by {places[key]}. Give each its own.")
        places[key] = row.place
        duration_s = timed.get(row.video, row).duration_s
        text = " ".join(unicodedata.normalize("NFC", row.text).split())
        queries.append(Query(qid, row.video, text, row.windows_s, duration_s))
    return tuple(queries)


def _doubts(path: Path, rows: Sequence[Row]) -> tuple[str, ...]:
    doubts = []
    longest = max((row.duration_s or row.windows_s[-1][1] for row in rows if row.windows_s), default=0)
    if longest >= HOUR_S and all(
        row.bare_numbers and all(time % 1 == 0 for window in row.windows_s for time in window) for row in rows
    ):
        doubts.append(
            f"{path}: frames, not seconds? Every time is a whole number, and one video would last "
            f"{longest / HOUR_S:.1f} hours. They are read as seconds; divide frames by the frame rate."
        )
    if wordless := [row for row in rows if row.text.strip() and not any(map(str.isalpha, row.text))]:
        doubts.append(
            f"{path}: kept {len(wordless):,} sentences without a letter, "
            f"such as {wordless[0].text!r:.40} at {wordless[0].place}."
        )
    return tuple(doubts)


def _describe(queries: Sequence[Query]) -> str:
    named = [
        f"{query.video} {query.windows_s[0][0]:g} to {query.windows_s[0][1]:g} (qid {query.qid})"
        for query in queries[:EXAMPLES]
    ]
    return ", ".join(named) + (f" and {len(queries) - EXAMPLES:,} more" if len(queries) > EXAMPLES else "")


def _refuse_far_past(source: str, queries: Sequence[Query], limit: str) -> None:
    far = [
        query
        for query in queries
        if query.duration_s
        and max(end_s for _, end_s in query.windows_s)
        > FAR_PAST_FACTOR * query.duration_s + FAR_PAST_MARGIN_S
    ]
    if far:
        raise UserError(
            f"{source}: frames, not seconds? The {limit} of {far[0].video} is {far[0].duration_s:g} s, and "
            f"these spans end far past their videos: {_describe(far)}. Divide frames by the frame rate. "
            "Otherwise correct those rows, or replace or remove a video that was cut short."
        )


def _flaw(query: Query) -> str:
    """Say why none of a query's spans can be used."""
    start_s, end_s = query.windows_s[0]
    if end_s < start_s:
        return "reversed span"
    return "empty span" if end_s == start_s else _OUTSIDE


def _repair(before: Annotations, queries: Sequence[Query], *, test: bool, real: bool) -> Annotations:
    """Apply the rule, with the durations that the file states or, later, with the `real` ones."""
    limit = "real length" if real else "stated duration"
    repairs, kept, flawed, unfit = Counter(before.repairs), [], [], []
    for query in queries:
        last_s = query.duration_s or math.inf
        if (
            len(query.windows_s) == 1
            and 0 <= query.windows_s[0][0] < query.windows_s[0][1] <= last_s
            and query.text
        ):
            kept.append(query)  # as nearly all are
            continue
        unfit.append(query)
        clipped = [(min(max(0.0, a), last_s), min(max(0.0, b), last_s)) for a, b in query.windows_s]
        windows_s = tuple((start_s, end_s) for start_s, end_s in clipped if start_s < end_s)
        flaw = _flaw(query) if not windows_s else None if query.text else "no sentence"
        counted = real and flaw != _OUTSIDE  # the file alone shows the other flaws
        if flaw and not counted:
            repairs[f"{flaw}, {'kept' if test else 'dropped'}"] += 1
            flawed.append(query)
        elif not flaw and windows_s != query.windows_s:
            repairs[f"clipped to the video's {limit}"] += 1
        if test or not flaw:
            windows_s = windows_s or ((clipped[0][0], clipped[0][0]),)  # nothing overlaps it: a miss
            kept.append(query if windows_s == query.windows_s else replace(query, windows_s=windows_s))
    _refuse_far_past(before.source, unfit, limit)
    warnings = before.warnings
    if flawed:
        fate = "Kept, since test queries all count" if test else "Dropped"
        warnings += (f"{before.source}: no usable span or sentence. {fate}: {_describe(flawed)}.",)
    return Annotations(tuple(kept), dict(repairs), warnings, before.source)

"""The best moments of any amount of footage by an encoder alone, reading only the pieces that could rank."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from ..extractors.extraction import Source
from ..records import WEAK_MATCH, Answer, Features, Moment
from ..store.stretches import PIECE_S, Stretches, count_pieces
from ..video.info import sample_times
from .untrained import CONTEXT_S, Curve, Span, Target, as_score, sentence_target

NEIGHBOURS = math.ceil(CONTEXT_S / PIECE_S)  # the pieces on each side that a piece's moments depend on
# Moments are found in the order of their peaks, and listed in that of their scores, which differs a little.
FEWEST_FOUND, SPARE = 20, 2
KEPT_PIECES = 64  # in memory
MOMENTS = 10  # in an Answer
MATCH, GOOD_MATCH = 0.5, 0.75  # scores
NOT_THERE = "The event is probably not there: this scores below what the encoder calls a match."


@dataclass(frozen=True)
class Piece:
    source: Source
    number: int


def judged(moment: Moment, score: float) -> Moment:
    """Say whether the moment is a match, given the encoder's score for it."""
    note = NOT_THERE if score < MATCH else WEAK_MATCH if score < GOOD_MATCH else ""
    return replace(moment, match=score >= MATCH, note=note)


def pieces_in(source: Source) -> list[Piece]:
    return [Piece(source, number) for number in range(count_pieces(source.duration_s))]


class Ranking:
    """One query's moments. None overlaps another, or a span that is `left_out` of its video."""

    def __init__(self, store: Features, target: Target, left_out: Iterable[tuple[Source, Span]] = ()) -> None:
        self._target = target
        self._read = lru_cache(KEPT_PIECES)(lambda key, n: Stretches.of(store.read(f"{key}-{n}")))
        self._curve = lru_cache(KEPT_PIECES // 2)(self._curve_over)
        self._taken: dict[Source, list[Span]] = defaultdict(list)
        for source, span in left_out:
            self._taken[source].append(span)

    def _curve_over(self, key: str, numbers: range) -> Curve:
        return Curve(Stretches.joined([self._read(key, number) for number in numbers]), self._target)

    def _about(self, piece: Piece) -> Curve:
        end = min(piece.number + NEIGHBOURS + 1, count_pieces(piece.source.duration_s))
        return self._curve(piece.source.key, range(max(0, piece.number - NEIGHBOURS), end))

    def _by_peak(self, pieces: Iterable[Piece]) -> Iterator[Moment]:
        def height(piece: Piece) -> float:
            return float(self._curve(piece.source.key, range(piece.number, piece.number + 1)).fit.max())

        order, lowest = count(), dict[Source, float]()
        heap: list[tuple[float, int, Piece, int | None]] = [
            (-height(each), next(order), each, None) for each in pieces
        ]
        heapq.heapify(heap)
        while heap:
            _, _, piece, peak = heapq.heappop(heap)
            curve, source = self._about(piece), piece.source
            if peak is None:  # so far it was judged without its neighbours
                peaks = curve.peaks()
                last = count_pieces(source.duration_s) - 1
                for own in peaks[(curve.times_s[peaks] // PIECE_S).clip(max=last) == piece.number].tolist():
                    heapq.heappush(heap, (-curve.fit[own], next(order), piece, own))
            elif span := curve.span(peak, self._taken[source]):
                self._taken[source].append(span)
                # Within a video the peaks rank better than the scores do.
                score = lowest[source] = min(curve.score(span), lowest.get(source, 1))
                yield judged(Moment(str(source.path), *span, score), score)

    def best(self, pieces: Iterable[Piece], top: int) -> list[Moment]:
        found = islice(self._by_peak(pieces), min(max(FEWEST_FOUND, SPARE * top), 2**62))
        return sorted(found, key=lambda moment: -moment.score)[:top]

    def curve(self, source: Source) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Return times about a second apart over a whole video, and the score at each."""
        curves = (self._curve(source.key, range(each.number, each.number + 1)) for each in pieces_in(source))
        times_s, fit = map(
            np.concatenate, zip(*((curve.times_s, curve.fit) for curve in curves), strict=True)
        )
        return times_s, as_score(fit).astype(np.float32)

    def answer(self, source: Source, times_s: Sequence[float] | None = None) -> Answer:
        """Return a video's best moments, with the curve at its own times or at those given."""
        moments, (own_s, curve) = self.best(pieces_in(source), MOMENTS), self.curve(source)
        curve = curve if times_s is None else np.interp(times_s, own_s, curve).astype(np.float32)
        candidates = np.array([(each.start, each.end, each.score) for each in moments], np.float32)
        return Answer(tuple(moments), candidates, curve, None, source.duration_s)


def label_free_answers(
    store: Features,
    sources: Sequence[Source],
    captions: NDArray[np.float32],
    match_cosine: float,
    frames: int | None = None,
) -> list[Answer]:
    """Answer each sentence, given as its vector, about its own video. A curve may be cut to `frames`."""
    times_s = (sample_times(source.duration_s, frames) if frames else None for source in sources)
    rankings = (Ranking(store, sentence_target(caption, match_cosine)) for caption in captions)
    return list(map(Ranking.answer, rankings, sources, times_s))

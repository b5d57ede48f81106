"""The page that `hvsarn locate` and `hvsarn search` write. It says all that the terminal does."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..evaluation.score_files import without_paths
from .example import Example, illustrate
from .page import write_page

PLAYED = 10  # moments of each video


def _named(examples: Sequence[Example]) -> list[Example]:
    """Drop the folders that whole paths share, since a page gets passed on."""
    whole = [Path(example.video) for example in examples if Path(example.video).is_absolute()]
    shared = os.path.commonpath([path.parent for path in whole]) if whole else ""
    return [
        replace(each, video=str(Path(each.video).relative_to(shared))) if Path(each.video) in whole else each
        for each in examples
    ]


def write_answers(path: Path, sentence: str, examples: Sequence[Example], notes: Sequence[str] = ()) -> None:
    """Show the examples in order, under the `notes`. With none, the page says that nothing matched."""
    figures = illustrate(_named(examples), PLAYED, path)
    ranked = [
        (card, rank, figure.example.video, moment)
        for card, figure in enumerate(figures, 1)
        for rank, moment in enumerate(figure.example.answer.moments, 1)
    ]
    ranked.sort(key=lambda row: -row[-1].score)
    moments = [moment for *_, moment in ranked]
    ignored = dict.fromkeys(word for moment in moments for word in moment.ignored_words)
    own = {moment.note for moment in moments}  # one that is not true of them all stands in its moment's card
    said = list(dict.fromkeys(filter(None, [*notes, *(own if len(own) == 1 and not notes else ())])))
    if not all(any(word in note for note in notes) for word in ignored):
        said.insert(0, f"The model does not know these words, and left them out: {', '.join(ignored)}.")
    matches = sum(moment.match for moment in moments)
    write_page(
        path,
        "answers.html",
        sentence=sentence,
        figures=figures,
        ranked=ranked,
        matches=matches,
        notes=without_paths(said),
        said=said,
    )

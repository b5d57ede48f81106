"""`hvsarn locate`, `search`, `index` and `predict`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..clock import clock
from ..errors import UserError
from ..outputs import check_clip, check_predictions
from ..records import Moment, Moments
from .annotations import reading_options

if TYPE_CHECKING:
    from ..localizer import Localizer
    from ..search.finder import Sought

Command = Callable[..., None]

EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


_loading_options = _options(
    click.option(
        "--encoder",
        metavar="NAME",
        help="A SigLIP or CLIP model's Hugging Face name or folder. With MODEL, where its encoder is now.",
    ),
    click.option(
        "--weights", type=EXISTING, help="The detector's weights, if they have moved since training."
    ),
    click.option("--device", default="auto", show_default=True, help="cpu, cuda, cuda:1 or mps."),
    click.option(
        "--store",
        type=FOLDER,
        help="Where features are cached.  [default: the workflow's features/, under the current folder]",
    ),
)
_answering_options = _options(
    click.option("--image", type=EXISTING, help="Look for this picture, in place of a SENTENCE."),
    click.option("--json", "as_json", is_flag=True, help="Print the moments as a JSON list."),
    click.option("--html", type=OUTPUT, help="Write a page that shows the moments and their evidence."),
    click.option("--clips", type=FOLDER, help="Cut each moment out into this folder."),
    click.option("--export", type=OUTPUT, help="Write the moments as .csv, .srt, .vtt, .edl, .otio or .xml."),
)


def _top(default: int) -> Callable[[Command], Command]:
    return click.option(
        "--top",
        type=click.IntRange(min=1),
        default=default,
        show_default=True,
        help="The most moments to list.",
    )


def _split(arguments: Sequence[str], names: Sequence[str]) -> tuple[Path | None, Path, str]:
    """Return the MODEL, if there is one, the path after it, and the sentence, if `names` has one."""
    from_model = len(arguments) == len(names) + 1
    if len(arguments) < len(names) or (not from_model and Path(arguments[0], "model.json").exists()):
        raise click.UsageError(f"Give {' and '.join(names)}.")
    if len(arguments) > len(names) + 1 or (from_model and Path(arguments[0]).is_file()):
        raise click.UsageError(
            f"Give at most MODEL, which is a folder, and then {' and '.join(names)}."
            + (" Put the sentence in quotes." if "SENTENCE" in names else "")
        )
    paths = [EXISTING.convert(name, None, None) for name in arguments[: 1 + from_model]]
    return Path(str(paths[0])) if from_model else None, Path(str(paths[-1])), arguments[-1]


def _load(model: Path | None, options: dict[str, Any]) -> Localizer:
    from ..localizer import Localizer

    return Localizer.load(model, **{key: options[key] for key in ("encoder", "weights", "device", "store")})


def _picture(path: Path) -> Sought:
    from PIL import Image

    try:
        with Image.open(path) as picture:
            picture.load()
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read as a picture ({error}). Give a JPEG or a PNG.") from error
    return picture


@dataclass(frozen=True)
class _Request:
    """What `locate` and `search` share."""

    localizer: Localizer
    path: Path
    query: Sought
    text: str  # for exports
    options: dict[str, Any]

    @classmethod
    def read(cls, arguments: Sequence[str], place: str, options: dict[str, Any]) -> _Request:
        """Check everything that can be checked before the work."""
        image = options["image"]
        model, path, sentence = _split(arguments, [place] if image else [place, "SENTENCE"])
        given = {
            name: target for name in ("html", "clip", "clips", "export") if (target := options.get(name))
        }
        if len({target.resolve() for target in given.values()}) < len(given):
            raise click.UsageError(f"Give each of --{', --'.join(given)} a name of its own.")
        if "clip" in given:
            from ..video.clip import check_target

            check_target(path, given["clip"])
            check_clip(given["clip"])
        if "export" in given:
            from ..export.write import check_export

            check_export(given["export"])
        query, localizer = _picture(image) if image else sentence, _load(model, options)
        if not localizer.reads_videos and (cutting := given.keys() & {"clip", "clips"}):
            raise UserError(
                f"--{min(cutting)} needs a video, and this model reads feature files. Leave it out."
            )
        return cls(localizer, path, query, f"like {image.name}" if image else sentence, options)

    def print(self, moments: Moments) -> None:
        if self.options["as_json"]:
            click.echo(json.dumps([asdict(moment) for moment in moments], indent=2))
        elif moments:
            click.echo(f"{'start':>9} {'end':>9}  score  match  video")
            for each in moments:
                times = f"{clock(each.start):>9} {clock(each.end):>9}"
                click.echo(
                    f"{times}  {each.score:.3f}  {each.verdict:5}  {click.format_filename(each.video)}"
                )
        if not moments and moments.notes:
            click.echo(moments.notes[-1], err=self.options["as_json"])

    def export(self, moments: Sequence[Moment]) -> None:
        clips, export = self.options["clips"], self.options["export"]
        if not (clips or export):
            return
        from ..export.clips import write_clips
        from ..export.excerpt import Excerpt
        from ..export.write import write_export

        excerpts = [Excerpt.of(moment, self.text) for moment in moments]
        written = write_export(export, excerpts, self.path) if export else []
        written += write_clips(clips, excerpts) if clips and excerpts else []
        for path in written:
            click.echo(f"Wrote {click.format_filename(path)}", err=True)
        if not written:
            click.echo("There is no moment to export.", err=True)


@click.command()
@click.argument("arguments", nargs=-1, metavar="[MODEL] VIDEO SENTENCE")
@_top(5)
@click.option("--clip", type=OUTPUT, help="Cut the best moment out into this video file.")
@click.option("--duration", type=float, help="The seconds that a feature file covers.")
@_answering_options
@_loading_options
def locate(arguments: tuple[str, ...], top: int, duration: float | None, **options: Any) -> None:
    """Find the moments of a video that fit a sentence.

    MODEL is a run's model/ folder. Without one, a pretrained encoder answers. If the model was trained on
    imported features, VIDEO is a feature file.
    """
    request = _Request.read(arguments, "VIDEO", options)
    moments = request.localizer.locate(
        request.path, request.query, top, duration_s=duration, html=options["html"]
    )
    request.print(moments)
    if options["clip"]:
        from ..video.clip import cut_clip

        cut_clip(request.path, moments[0].start, moments[0].end, options["clip"])
    request.export(moments)


@click.command()
@click.argument("arguments", nargs=-1, metavar="[MODEL] FOLDER SENTENCE")
@_top(10)
@click.option(
    "--all", "include_poor", is_flag=True, help="List the best moments even if they are poor matches."
)
@_answering_options
@_loading_options
def search(arguments: tuple[str, ...], top: int, include_poor: bool, **options: Any) -> None:
    """Rank moments across a folder of videos, or list them in one file.

    MODEL is a run's model/ folder. Without one, a pretrained encoder answers, and no labels are needed. Each
    video is indexed once, so further sentences are quick.
    """
    request = _Request.read(arguments, "FOLDER", options)
    moments = request.localizer.search(
        request.path, request.query, top, include_poor=include_poor, html=options["html"]
    )
    request.print(moments)
    request.export(moments)


@click.command()
@click.argument("arguments", nargs=-1, metavar="[MODEL] FOLDER")
@_loading_options
def index(arguments: tuple[str, ...], **options: Any) -> None:
    """Do a first search's work ahead of time.

    Only new and changed files are read. If it is stopped, it goes on from there the next time.
    """
    model, folder, _ = _split(arguments, ["FOLDER"])
    unreadable = _load(model, options).index(folder)
    but = f", but for {len(unreadable):,} unreadable" if unreadable else ""
    click.echo(f"{click.format_filename(folder)} is indexed{but}.")


@click.command()
@click.argument("arguments", nargs=-1, metavar="[MODEL] QUERIES")
@click.option(
    "--videos",
    type=EXISTING,
    multiple=True,
    required=True,
    help="The folder of videos, or imported features. Repeat it for features that training joined.",
)
@click.option("--out", type=OUTPUT, required=True, help="Where to write the predictions, as JSON Lines.")
@reading_options
@_loading_options
def predict(arguments: tuple[str, ...], videos: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Answer every query of an annotation file, and score the answers if it has times.

    QUERIES is in any layout that `hvsarn annotations` reads. Without MODEL, a pretrained encoder answers.
    """
    from ..datasets.annotations import fit_to_videos, read_annotations
    from ..evaluation.predictions import write_predictions
    from ..evaluation.summary import score_table
    from ..metrics import ALL_METRICS, METRICS, score

    model, path, _ = _split(arguments, ["QUERIES"])
    check_predictions(out)
    if out.exists() and out.samefile(path):
        raise UserError(f"The predictions would overwrite {path}. Give them another name.")
    reading = {key: options[key] for key in ("split", "columns", "fps")}
    truth = read_annotations(path, test=True, unlabelled=True, **reading)
    for warning in truth.warnings:
        click.echo(warning, err=True)
    answers = _load(model, options).predict(truth.queries, videos)
    moments = [answer.moments if answer else () for answer in answers]
    write_predictions(out, truth.queries, moments)
    click.echo(f"Wrote {sum(map(bool, moments)):,} predictions to {click.format_filename(out)}", err=True)
    if truth.labelled:
        pairs = zip(truth.queries, answers, strict=True)
        durations_s = {query.video: answer.duration_s for query, answer in pairs if answer}
        queries = fit_to_videos(truth, durations_s, test=True).queries
        shown = ALL_METRICS if any(query.windows_s[1:] for query in queries) else METRICS
        click.echo(score_table({f"{len(queries)} queries": score(queries, moments)}, 2, shown))

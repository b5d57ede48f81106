"""`hvsarn evaluate` and `hvsarn compare`."""

from pathlib import Path
from typing import Any

import click

from .annotations import reading_options

EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("annotations", type=EXISTING)
@click.argument("predictions", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option(
    "--unit",
    type=click.Choice(["seconds", "ms", "frames", "fractions"]),
    help="The predictions' unit.  [default: seconds, and an error if they look like another]",
)
@reading_options
def evaluate(annotations: Path, predictions: Path, as_json: bool, unit: str | None, **reading: Any) -> None:
    """Score anyone's predictions: R@1, R@5, mean IoU and mAP, in percent.

    ANNOTATIONS is in any layout that `hvsarn annotations` reads. PREDICTIONS is JSON Lines with `qid` and
    `pred_relevant_windows`, a list of [start, end, score] in seconds, best first. A query without a
    prediction is a miss. The table has mAP if a query has several true moments; --json always has it.
    """
    import json

    from ..datasets.annotations import read_annotations
    from ..evaluation.predictions import read_spans
    from ..evaluation.summary import score_table
    from ..metrics import ALL_METRICS, METRICS, Truth, outcomes, summarise

    truth = read_annotations(annotations, test=True, **reading)
    for warning in truth.warnings:
        click.echo(warning, err=True)
    spans = read_spans(predictions, truth.queries, unit, reading["fps"])
    scores = summarise(outcomes(Truth.of(truth.queries), spans))
    if as_json:
        click.echo(json.dumps(scores, indent=2))
    else:
        shown = ALL_METRICS if any(query.windows_s[1:] for query in truth.queries) else METRICS
        click.echo(score_table({f"{scores['queries']} queries": scores}, 2, shown))


@click.command()
@click.argument("results", type=EXISTING, nargs=-1, required=True)
@click.option("--format", "form", type=click.Choice(["md", "csv", "latex"]), default="md", show_default=True)
@click.option(
    "--metric", "metrics", multiple=True, metavar="NAME", help="Show only this, such as R1@0.7. Repeatable."
)
def compare(results: tuple[Path, ...], form: str, metrics: tuple[str, ...]) -> None:
    """Print one table across runs, with the settings that differ.

    Each of RESULTS is a run's folder, such as results/kitchen/default, or a folder of runs. A run with
    several seeds shows their mean and deviation. Each is set against the first that has the same queries.
    """
    from ..evaluation.compare import compare as tabulate
    from ..metrics import ALL_METRICS

    if unknown := [name for name in metrics if name not in ALL_METRICS]:
        raise click.BadParameter(
            f"{unknown[0]!r} is not one of {', '.join(ALL_METRICS)}.", param_hint="--metric"
        )
    table, notes = tabulate(results, form, metrics)
    click.echo(click.format_filename(table))
    for note in notes:
        click.echo(click.format_filename(note), err=True)

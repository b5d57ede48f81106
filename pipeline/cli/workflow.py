"""`hvsarn run`, `status` and `disk`."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

CONFIGFILE = click.option(
    "--configfile", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A settings file."
)


def _user_settings(configfile: Path | None) -> dict[str, Any]:
    from hvsarn.pipeline.settings.load import read_settings_file

    return read_settings_file(configfile) if configfile else {}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("target")
@click.option("--profile", help="`slurm` for the packaged SLURM profile, or a profile of your own.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def run(target: str, profile: str | None, options: tuple[str, ...]) -> None:
    """Run the workflow in this folder, with any of Snakemake's OPTIONS.

    TARGET is demo, train, features or ablate. The last three use the dataset in --configfile, or take a
    name, as in train_tacos, train_charades and train_activitynet.
    """
    from hvsarn.pipeline.settings.load import WORKFLOW

    command = [sys.executable, "-m", "snakemake", target, "--snakefile", str(WORKFLOW / "Snakefile")]
    if profile:
        command += ["--profile", str(WORKFLOW / "profiles" / "slurm") if profile == "slurm" else profile]
    elif not any(option.startswith(("--executor", "-e")) for option in options):
        command += ["--cores", "all"]  # a later --cores wins
    os.execv(sys.executable, [*command, *options])


@click.command()
@click.argument("dataset", required=False)
@CONFIGFILE
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which lists every video with a problem.")
def status(dataset: str | None, configfile: Path | None, as_json: bool) -> None:
    """Show what a run would do, and its time and disk."""
    from hvsarn.pipeline.planning.run import Run
    from hvsarn.pipeline.planning.status import find_status

    found = find_status(Run.configured(_user_settings(configfile), dataset))
    click.echo(json.dumps(asdict(found), indent=2) if as_json else found.describe())


@click.command()
@CONFIGFILE
@click.option("--prune", is_flag=True, help="Remove the features that no run or searched folder refers to.")
def disk(configfile: Path | None, prune: bool) -> None:
    """Show the disk that features take, and free what is unused."""
    from hvsarn.pipeline.settings.load import store_location
    from hvsarn.pipeline.store import usage

    root = store_location(_user_settings(configfile))
    usages = usage.survey(root)
    for used in usages:
        settings = ", ".join(
            f"{k} {v}" for k, v in asdict(used.store.recipe).items() if v and k != "weights_sha256"
        )
        click.echo(
            f"{used.store.folder} ({settings})\n"
            f"  {used.entries:,} entries, {used.total_bytes / 1e6:,.1f} MB, "
            f"{used.unused_bytes / 1e6:,.1f} MB unused; used by {', '.join(used.used_by) or 'nothing'}"
        )
        if prune:
            usage.prune(used)
    unused = sum(used.unused_bytes for used in usages)
    if not usages:
        click.echo(f"There are no features in {root}.")
    elif unused:
        click.echo(f"{'Freed' if prune else '--prune would free'} {unused / 1e6:,.1f} MB.")

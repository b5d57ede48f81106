"""`hvsarn serve`."""

import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--model", type=FOLDER, help="A run's model/ folder.  [default: the encoder alone]")
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8470, or any free one]")
@click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV that accepted moments are saved in.  [default: FOLDER/labels.csv]",
)
@click.option(
    "--configfile",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Settings for the Train button.",
)
@click.option("--encoder", help="The image-text model that answers without labels: a name or a folder.")
@click.option(
    "--weights", type=click.Path(exists=True, path_type=Path), help="The model's weights, if they have moved."
)
@click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where features are cached.  [default: the workflow's features/, under the current folder]",
)
@click.option("--device", default="auto", help="cpu, cuda or cuda:N.  [default: a GPU, if there is one]")
@click.option("--any-user", is_flag=True, help="Let every user of this machine watch, label and train.")
def serve(port: int | None, configfile: Path | None, any_user: bool, **options: Any) -> None:
    """Search, watch, label and train on a folder of videos in your browser."""
    from ..app.server import listen, run
    from ..app.studio import Options, Studio
    from ..settings.load import read_settings_file

    logging.getLogger("hvsarn.pipeline.localizer").setLevel(logging.ERROR)  # the page shows its notes
    for ending in (signal.SIGTERM, signal.SIGHUP):  # end as for Ctrl-C, which also stops a training run
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    with listen(port) as listener, suppress(KeyboardInterrupt):
        studio = Studio(Options(**options, settings=read_settings_file(configfile) if configfile else {}))
        labels = click.format_filename(studio.labels.path)
        run(
            studio,
            listener,
            lambda url: click.echo(f"Open {url}\nLabels are saved in {labels}. Ctrl-C ends."),
            any_user=any_user,
        )

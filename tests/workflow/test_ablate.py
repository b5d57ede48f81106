import json
import re
from pathlib import Path

from hvsarn.models.config import ABLATIONS
from hvsarn.pipeline.jobs import __main__ as jobs
from hvsarn.pipeline.runs.run import Run
from hvsarn.pipeline.runs.stages import VARIANTS
from hvsarn.pipeline.runs.table import current_table


def test_every_row_is_trained_on_the_stored_features_and_tabulated(trained, monkeypatch):
    trained.configure(ablation={"seeds": [3]}, training={"epochs": 1}, model={"levels": "frames"})
    assert trained.run("features").detected == []
    planned = trained.run("ablate", "--dry-run").output
    assert re.search(r"fit_variant +11\n", planned)

    monkeypatch.chdir(trained.folder)  # the rules' own jobs, without starting Python eleven times
    work, folder = Path(".hvsarn/kitchen/default"), Path("results/kitchen/default/ablation")
    for variant in VARIANTS:
        jobs.run_job("fit_variant", work, folder / variant / "seed-3/model/model.json")
    jobs.run_job("tabulate", work, folder / "ablation.md")
    table = (trained.results / "ablation/ablation.md").read_text()
    assert all(f"| {row} |" in table for row in ABLATIONS)
    saved = json.loads((trained.results / "ablation/gcn/seed-3/model/model.json").read_text())["settings"]
    assert (saved["model"]["reasoning"], saved["model"]["levels"]) == ("gcn", "stacked")
    assert saved["training"]["seed"] == 3

    scores = (folder / "gcn/seed-3/metrics.json").read_text()
    trained.annotate("test", "ef", ["a person opens the door"])
    current_table(Run.load(work), save=True)
    jobs.run_job("fit_variant", work, folder / "gcn/seed-3/model/model.json")
    (previous,) = (folder / "gcn/seed-3/previous").iterdir()
    assert (
        (previous / "metrics.json").read_text() == scores != (folder / "gcn/seed-3/metrics.json").read_text()
    )

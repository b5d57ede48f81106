import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from hvsarn.pipeline.store.shard import Shard
from tests.workflow.conftest import with_videos
from tests.workflow.project import Outcome

HERE = Path(__file__).parent


@pytest.mark.skipif(
    not all(map(shutil.which, ("slurmctld", "munged", "ip"))) or os.geteuid() != 0,
    reason="needs root, and Debian's slurm-wlm, munge and iproute2",
)
def test_the_profile_runs_the_workflow_and_a_cancelled_job_resumes(small, tmp_path):
    project = with_videos(tmp_path, small)
    project.configure(videos_per_job=3, detector={"proposals": 12})
    project.command(
        program=["bash", str(HERE / "with_slurm.sh"), sys.executable, str(HERE / "on_slurm.py")],
    )
    assert project.metrics["queries"] == 4

    seen = json.loads((project / "slurm.json").read_text())
    assert len(seen["cancelled"]) == 2  # one job on each GPU
    rules = [job[1].removeprefix("rule_").split("_wildcards")[0] for job in seen["all"]]
    assert rules.count("detect") == 4
    assert set(rules) == {"detect", "embed_queries", "embed_labels", "fit", "evaluate", "write_report"}
    with_gpu = {rule for rule, job in zip(rules, seen["all"], strict=True) if "gpu" in job[2]}
    assert with_gpu == {"detect", "fit", "evaluate"}
    assert seen["all"][rules.index("fit")][3:] == ["8", "32000M", "12:00:00"]

    retries = Outcome(0, "".join(log.read_text() for log in project.folder.glob("logs/*/*/detect/*.log")))
    assert 0 < len(retries.detected) <= 6 - seen["saved"] < 6
    assert sum(len(Shard(path).keys) for path in project.stored("shards")) == 6

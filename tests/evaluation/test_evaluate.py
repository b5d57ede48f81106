import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hvsarn.pipeline.cli import main
from hvsarn.pipeline.metrics import METRICS

TRUTH = (
    "video,start,end,query,duration\n007,0,10,a door opens,40\n007,20,30,a cat sits,40\nb.mp4,5,9,rain,40\n"
)


def row(qid=0, windows=((0, 10, 0.9),), **more):
    return json.dumps({"qid": qid, "pred_relevant_windows": windows, **more})


@pytest.fixture
def evaluate(tmp_path):
    def run(*lines, options=("--json",), encoding="utf-8", annotations=TRUTH):
        truth, predictions = tmp_path / "truth.csv", tmp_path / "predictions.jsonl"
        truth.write_text(annotations)
        predictions.write_text("\n".join(lines), encoding=encoding)
        return CliRunner().invoke(main, ["evaluate", str(truth), str(predictions), *options])

    return run


def test_gives_the_published_figures_of_cbp(shared):
    files = [str(shared / f"data/predictions/cbp_tacos_{name}.jsonl") for name in ("truth", "predictions")]
    result = CliRunner().invoke(main, ["evaluate", *files])
    assert result.stdout.split() == [
        *METRICS,
        *("4083", "queries", "25.86", "23.19", "18.54", "42.35", "35.83", "24.88", "20.46"),
    ]


def test_a_query_without_a_prediction_is_a_miss(evaluate):
    result = evaluate(row(1, [(0, 5, 0.9), (20, 30, 0.1)]), row(0))
    scores = json.loads(result.stdout)
    assert list(scores) == ["queries", *METRICS, "mAP", "mAP@0.5", "mAP@0.75"]
    assert (scores["queries"], scores["R1@0.7"], scores["R5@0.7"]) == pytest.approx((3, 100 / 3, 200 / 3))
    assert "1 of 3 queries have no prediction" in result.stderr


def test_reads_rows_as_other_tools_write_them(evaluate):
    result = evaluate(
        row("0", [(0, 10)], vid="007.mp4", query="A door opens.", pred_saliency_scores=[1]) + "\r",
        "",
        row(1.0, [("20", "30", "1")], vid=7, query="a cat sit"),
        row(2, [(5, 9, -3)], vid="b"),
        encoding="utf-8-sig",
    )
    assert json.loads(result.stdout)["mIoU"] == 100
    assert not result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (row(0), "qid 0 is also on line 1"),
        (row(3), "no qid 3. Theirs run from 0 to 2"),
        (row(1, vid="b"), "about video 'b' here, but '007'"),
        (row(1, query="A door opens"), "is 'A door opens' here, but 'a cat sits'"),
        (row(1, [(9, 2, 1)]), "ends before it starts"),
        (row(1, [(0, 1, 1), (0, float("nan"), 1)]), "pred_relevant_windows[1][1]: Input should be a finite"),
        (row(1, [(0, "soon", 1)]), "pred_relevant_windows[0][1]: Input should be a valid number"),
        (row(1, [(4,)]), "pred_relevant_windows[0]: List should have at least 2"),
        (row(1, (0, 10, 1)), "pred_relevant_windows[0]: Input should be a valid array"),
        ('{"qid": 1, "relevant_windows": [[0, 1]]}', "pred_relevant_windows: Field required"),
        (row(1)[:-5], "Invalid JSON"),
    ],
)
def test_a_bad_row_is_named(evaluate, line, message):
    result = evaluate(row(0), line)
    assert result.exit_code == 1
    assert "predictions.jsonl, line 2: " in result.stderr
    assert message in result.stderr


def test_another_encoding_is_named(evaluate):
    assert "is not UTF-8" in evaluate(row(), encoding="utf-16").stderr


def test_windows_out_of_order_are_pointed_out(evaluate):
    result = evaluate(row(0, [(30, 40, 0.1), (0, 10, 0.9)]))
    assert "not in order of score" in result.stderr
    assert json.loads(result.stdout)["R1@0.3"] == 0


@pytest.mark.parametrize("annotations", [TRUTH, TRUTH.replace(",40", ",")])
@pytest.mark.parametrize(("unit", "scale"), [("frames", 25), ("ms", 1000), ("fractions", 1 / 40)])
def test_another_unit_is_not_scored_until_it_is_named(evaluate, annotations, unit, scale):
    rows = [row(qid, [(a * scale, b * scale, 1)]) for qid, (a, b) in enumerate([(0, 10), (20, 30), (5, 9)])]

    def run(*options):
        return evaluate(*rows, options=["--json", *options], annotations=annotations)

    assert (run().exit_code, run().stdout) == (1, "")
    assert "--unit" in run().stderr
    assert json.loads(run("--unit=seconds").stdout)["R1@0.3"] == 0
    named = run("--unit", unit, "--fps=25")
    if unit == "fractions" and annotations != TRUTH:
        assert "007 has none" in named.stderr
    else:
        assert json.loads(named.stdout)["mIoU"] == pytest.approx(100)


def test_annotations_in_frames_are_not_scored_against_seconds(evaluate):
    annotations = "video,start,end,query\n" + "a,50,250,x\n" * 5
    result = evaluate(*(row(qid, [(2, 10)]) for qid in range(5)), annotations=annotations)
    assert result.exit_code == 1
    assert "If the annotations are in frames" in result.stderr


def test_does_not_import_torch(evaluate, tmp_path):
    evaluate(row())
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hvsarn",
        "evaluate",
        "truth.csv",
        "predictions.jsonl",
    ]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split()
    assert "numpy" in imports
    assert "torch" not in imports

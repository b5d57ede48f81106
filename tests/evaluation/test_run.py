import numpy as np
import pytest

from hvsarn.models.config import ABLATIONS
from hvsarn.pipeline.datasets.catalog import NOT_PUBLISHED
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.evaluation.ablation import score_variant, write_table
from hvsarn.pipeline.evaluation.examples import choose_examples
from hvsarn.pipeline.evaluation.paper import TABLE_1, table_2
from hvsarn.pipeline.evaluation.predictions import read_spans
from hvsarn.pipeline.evaluation.score_files import cautions, model_name, without_paths
from hvsarn.pipeline.evaluation.summary import summary
from hvsarn.pipeline.evaluation.verdict import DECIDING, verdict
from hvsarn.pipeline.files import read_json, write_json
from hvsarn.pipeline.metrics import ALL_METRICS, METRICS, Truth, outcomes, summarise
from hvsarn.pipeline.records import Answer, Moment, Query
from hvsarn.pipeline.text.tokens import tokenize
from tests.evaluation.toy import SCRIPT, scored_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return scored_run(tmp_path_factory.mktemp("run"))


@pytest.fixture
def metrics(run):
    return read_json(run.results / "metrics.json")


def test_the_saved_predictions_give_the_saved_scores(run, metrics):
    spans = read_spans(run.results / "predictions.jsonl", run.split.queries)
    scores = summarise(outcomes(Truth.of(run.split.queries), spans))
    assert scores == {name: metrics[name] for name in ("queries", *ALL_METRICS)}
    assert scores == score_variant(run.results / "model", run.store, run.split)
    assert scores["mIoU"] > 0


def test_a_missing_video_is_a_miss_for_every_row(metrics):
    assert (metrics["queries"], metrics["unanswered"], metrics["step_protocol"]["queries"]) == (12, 3, 12)
    assert metrics["baselines"]["sentence_only"]["R1@0.7"] == 75  # the toy's sentences give their places away
    assert metrics["baselines"]["fixed_windows"]["R5@0.5"] == 75


def test_scores_come_with_their_context(metrics):
    assert (metrics["format_version"], metrics["split"], metrics["seed"]) == (1, "test", 0)
    assert (metrics["splits"]["labels"], metrics["settings"]["model"]["width"]) == ("toy labels", 16)
    assert metrics["versions"]["numpy"] == np.__version__
    assert metrics["baselines"]["frames_shuffled"]["mIoU"] != metrics["mIoU"]
    assert all(low <= metrics[name] <= high for name, (low, high) in metrics["intervals"].items())
    lead = metrics["mIoU"] - metrics["baselines"]["sentence_only"]["mIoU"]
    low, high = metrics["baselines"]["sentence_only"]["lead_intervals"]["mIoU"]
    assert low < lead < high


def test_lengths_divide_the_queries(metrics):
    groups = metrics["by_length"]
    assert [(g["shortest_s"], g["longest_s"], g["queries"]) for g in groups] == [
        (1, 1, 4),
        (2, 2, 4),
        (4, 4, 4),
    ]
    assert [group["baselines"]["sentence_only"]["R1@0.5"] for group in groups] == [75] * 3
    assert np.mean([group["mIoU"] for group in groups]) == pytest.approx(metrics["mIoU"])


def test_the_summary_shows_scores_baselines_an_answer_and_the_report(run, metrics):
    text = summary(run.results)
    for part in (f"{metrics['mIoU']:.1f}", "Sentence only (blind)", "Example: ", "Only 3 of 4 test videos"):
        assert part in text
    assert text.endswith(str(run.results / "report.html"))
    assert "not a benchmark" not in text
    assert metrics["verdict"].startswith("This model does no better than a guess from the sentence alone")
    assert metrics["verdict"] in text


@pytest.mark.parametrize(
    ("ours", "shuffled", "lead", "outcome", "words"),
    [
        (
            (30, 30),
            (10, 10),
            None,
            "loses",
            "same place in every video (R1@0.5 30.0 against 40.0), so do not",
        ),
        ((45, 30), (10, 10), None, "loses", "(mIoU 30.0 against 40.0)"),
        (
            (50, 50),
            (50, 50),
            None,
            "loses",
            "than itself with the frames shuffled (R1@0.5 50.0 against 50.0)",
        ),
        ((30, 30), (31, 31), None, "loses", "against 40.0) or itself with the frames shuffled"),
        ((50, 50), (10, 10), None, "unproven", "too few videos"),
        ((50, 50), (10, 10), [-1, 21], "unproven", "ahead of a guess of the same place"),
        ((50, 50), (10, 10), [1, 19], "wins", "beats every baseline"),
    ],
)
def test_the_verdict_names_what_the_model_loses_to(ours, shuffled, lead, outcome, words):
    def scores(pair):
        return dict(zip(DECIDING, pair, strict=True)) | {
            "lead_intervals": lead and dict.fromkeys(DECIDING, lead)
        }

    baselines = {"frames_shuffled": shuffled, "sentence_only": (35, 35), "fixed_windows": (40, 40)}
    found = verdict(scores(ours) | {"baselines": {name: scores(pair) for name, pair in baselines.items()}})
    assert found.outcome == outcome
    assert words in found.sentence


def test_scores_carry_no_folders_of_the_machine(run, metrics):
    assert metrics["settings"]["dataset"]["videos"] == ".../clips"
    assert str(run.results.parent) not in (run.results / "metrics.json").read_text()
    kept = ["w/o visual", "a / b / c", "facebook/detr-resnet-50", "data/clips", "https://example.org/a/b"]
    assert without_paths(kept) == kept
    assert without_paths("/a/b.mp4 and /c/d.mp4: 1/2 is cut") == ".../b.mp4 and .../d.mp4: 1/2 is cut"
    assert without_paths({"C:\\me\\a.mp4": "cannot open '/home/a b/c.mp4'"}) == {
        ".../a.mp4": "cannot open '.../c.mp4'"
    }


def test_without_a_test_split_validation_is_scored_and_labelled(tmp_path):
    results = scored_run(tmp_path, dataset="demo", imported=True, scored="val").results
    assert read_json(results / "metrics.json")["split"] == "val"
    assert "These are validation scores" in summary(results)
    assert "proof that the pipeline learns, not a benchmark" in summary(results)


def test_a_model_is_named_for_what_answered(metrics):
    assert model_name(metrics | {"settings": {"model": {"preset": "paper"}}}) == "HVSARN"
    metrics["settings"]["model"]["preset"] = "improved"
    assert model_name(metrics) == "HVSARN, improved"
    assert model_name(metrics | {"best_epoch": 0}) == "The untrained encoder"
    del metrics["verdict"]
    assert model_name(metrics) == "Improved preset"


def test_another_format_is_refused(tmp_path):
    write_json(tmp_path / "metrics.json", {"format_version": 99})
    with pytest.raises(UserError, match="format version 99"):
        summary(tmp_path)


@pytest.mark.parametrize(
    ("ends_s", "expected"),
    [
        ([3, 9, 1, 5, 10, 2, 7, 6, 8], {"best": [1, 0.9], "typical": [0.6, 0.7], "worst": [0.1, 0.2]}),
        ([4], {"best": [0.4]}),
        ([], {}),
    ],
)
def test_examples_are_chosen_by_iou(ends_s, expected):
    queries = [Query(qid, f"v{qid}", "text", ((0, 10),), 10) for qid in range(len(ends_s) + 1)]
    answers = [Answer((Moment("v", 0, end_s, 1),), None, np.zeros(4), None) for end_s in ends_s]
    chosen = {}
    for example in choose_examples(queries, [*answers, None]):
        chosen.setdefault(example["group"], []).append(example["iou"])
    assert chosen == expected


def test_the_papers_figures_are_transcribed_exactly(shared):
    lines = (shared / "design/paper.txt").read_text().splitlines()
    printed = {name: cells for name, *cells in (line.split("\t") for line in lines)}
    assert list(map(float, printed["HVSARN"])) == [x for row in TABLE_1.values() for x in row.values()]
    for row in ABLATIONS:
        assert list(map(float, printed[row])) == [
            *table_2("tacos", row).values(),
            *table_2("charades", row).values(),
        ]


def table(tmp_path, metrics, dataset, seeds, preset="paper"):
    facts = {
        key: metrics[key] for key in ("splits", "coverage", "repairs", "detector", "vectors", "data_digest")
    }
    write_table(dataset, {"GCN": [dict.fromkeys(METRICS, value) for value in seeds]}, facts, tmp_path, preset)
    return (tmp_path / "ablation.md").read_text(), read_json(tmp_path / "ablation.json")["rows"]["GCN"]


def test_the_ablation_table_has_means_spreads_and_the_papers_claims(tmp_path, metrics):
    text, row = table(tmp_path, metrics, "tacos", [30, 32, 34])
    assert (row["mean"]["R1@0.5"], row["std"]["R1@0.5"]) == (32, 2)
    assert "| GCN | 3 | " + "32.0 ± 2.0 | " * 7 + "39.24 | 55.57 |" in text
    assert "authors' claims" in text
    assert "<script>" not in text


def test_another_presets_ablation_has_no_claims(tmp_path, metrics):
    text, row = table(tmp_path, metrics, "tacos", [30, 32], "improved")
    assert text.startswith("# Ablation of the improved preset on tacos")
    assert (row["paper"], "claim" in text) == ({}, False)


def test_one_seed_has_no_spread_and_another_dataset_no_claims(tmp_path, metrics):
    text, row = table(tmp_path, metrics, "kitchen", [30])
    assert (row["std"], row["paper"]) == (None, {})
    assert "| GCN | 1 | 30.0 | " in text
    assert "claim" not in text


def test_unknown_words_are_counted_and_a_kept_last_epoch_is_not_called_chosen(tmp_path):
    metrics = read_json(scored_run(tmp_path, scored="val").results / "metrics.json")
    words = 12 * len(tokenize(f"opens {SCRIPT}"))
    assert metrics["unknown_words"] == {
        "words": words,
        "unknown": words - 12,
        "queries_with_no_known_word": 0,
    }
    assert f"{words - 12} of the {words} words in the val sentences" in cautions(metrics)[-1]
    assert "chose the epoch" in cautions(metrics)[0]
    metrics["settings"]["training"]["keep"] = "last"
    assert "chose the epoch" not in cautions(metrics)[0]


def test_labels_that_are_not_the_published_ones_get_a_caution(metrics):
    altered = metrics | {"splits": {"labels": f"TACoS, but {NOT_PUBLISHED}: test.json"}}
    (caution,) = set(cautions(altered)) - set(cautions(metrics))
    assert "test.json" in caution

"""Each tool's export of the same two moments of yard.mp4."""

import csv
import io
import json

import pympi
import pytest

from hvsarn.pipeline.datasets.annotations import read_annotations
from hvsarn.pipeline.datasets.library import match_videos
from hvsarn.pipeline.errors import UserError

MOMENTS = [("a dog digs", 2, 9.6), ("it sits", 64, 70)]


def table(*rows, delimiter="\t"):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def tabs(*lines):
    return "".join(line.replace(",", "\t") + "\n" for line in lines)


def studio(*results, video="/data/upload/3/0a1b2c3d-yard.mp4"):
    cancelled = {
        "was_cancelled": True,
        "result": [{"id": "c", "value": {"start": 0, "end": 1, "text": ["no"]}}],
    }
    result = [{"id": key, "value": value} for key, value in results]
    return json.dumps(
        [{"id": 1, "data": {"video_url": video}, "annotations": [{"result": result}, cancelled]}]
    )


BORIS_8 = (
    "Observation id,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,Start (s),Stop (s),"
)
BORIS_8 += "Duration (s),Media file name,Comment start"
BORIS_EVENTS = "Time,Media file path,Total length,FPS,Subject,Behavior,Comment,Status"
VIA_ATTRIBUTES = {"1": {"aname": "Track", "options": {}}, "2": {"aname": "Act", "options": {"0": "it sits"}}}
VIA_MARKS = [([2, 9.6], {"1": "a dog digs"}), ([5], {"1": "a box"}), ([64, 70], {"1": "_DEFAULT", "2": "0"})]
REGIONS = [{"start": start, "end": end, "labels": [text]} for text, start, end in MOMENTS]
FLAT = {"video": "/data/local-files/?d=films/yard.mp4", "annotator": 1, "annotation_id": 2, "lead_time": 3.5}
EXPORTS = {
    "boris 8.tsv": tabs(
        BORIS_8,
        "o,10.0,90.0,dog,a dog digs,STATE,12.0,19.6,7.6,C:/films/yard.mp4,",
        "o,10.0,90.0,dog,barks,POINT,20.0,20.0,NA,C:/films/yard.mp4,",
        "o,10.0,90.0,dog,it sits,STATE,74.0,80.0,6.0,C:/films/yard.mp4,calm",
    ),
    "boris, the second file of an observation.tsv": tabs(
        BORIS_8,
        "o,0,30.0;90.0,dog,a dog digs,STATE,32.0,39.6,7.6,yard.mp4,",
        "o,0,30.0;90.0,dog,it sits,STATE,94.0,100.0,6.0,yard.mp4,",
    ),
    "boris events.tsv": tabs(
        "Observation id,o",
        "Media file(s)",
        "Player #1,/films/yard.mp4",
        "Time offset (s),100.0",
        BORIS_EVENTS,
        *(
            f"{time + 100},/films/yard.mp4,90,25,dog,{text},,{status}"
            for text, *times in MOMENTS
            for time, status in zip(times, ("START", "STOP"), strict=True)
        ),
    ),
    "boris, with variables of the project's own.tsv": tabs(
        "Observation id,Media file,Total length,Video,Start time,Query,Behavior,Behavior type,"
        "Start (s),Stop (s)",
        *(f"o,yard.mp4,90,good,2000-01-01T00:00:00,why,{text},STATE,{a},{b}" for text, a, b in MOMENTS),
    ),
    "elan, in French.txt": tabs(
        "Temps de départ - msec,temps de fin - msec,Durée - msec,geste,Fichier",
        "2000,9600,7600,a dog digs,yard.eaf",
        "64000,70000,6000,it sits,yard.eaf",
    ),
    "elan, several forms and tiers/yard.txt": tabs(
        "Begin Time - hh:mm:ss.ms,Begin Time - msec,End Time - hh:mm:ss.ms,End Time - msec,Duration,path,end",
        "00:00:02.000,2000,00:00:09.600,9600,7600,a dog digs,",
        "00:01:04.000,64000,00:01:10.000,70000,6000,,it sits",
    ),
    "elan, many files.txt": tabs(
        "Begin Time - msec,End Time - msec,action,File,File Path",
        "2000,9600,a dog digs,yard.eaf,/films/yard.eaf",
        "64000,70000,it sits,yard.eaf,/films/yard.eaf",
    ),
    "elan, no header/yard.txt": tabs(
        "default,,00:00:02.000,2.0,00:00:09.600,9.6,00:00:07.600,7.6,a dog digs",
        "default,Rex,00:01:04.000,64.0,00:01:10.000,70.0,00:00:06.000,6.0,it sits",
    ),
    "audacity/yard.txt": tabs("2.000000,9.600000,a dog digs", "64.000000,70.000000,it sits"),
    "via.csv": f"# Notes:\n# ATTRIBUTE = {json.dumps(VIA_ATTRIBUTES)}\n# CSV_HEADER = "
    + table(
        ("metadata_id", "file_list", "flags", "temporal_coordinates", "spatial_coordinates", "metadata"),
        *(("1_a", '["yard.mp4"]', 0, json.dumps(z), "[]", json.dumps(values)) for z, values in VIA_MARKS),
        delimiter=",",
    ),
    "via, only segments.csv": "# CSV_HEADER = "
    + table(
        ("metadata_id", "file_list", "temporal_segment_start", "temporal_segment_end", "metadata"),
        *(
            ("1_a", '["yard.mp4"]', start, end, json.dumps({"TEMPORAL-SEGMENTS": "default", "Act": text}))
            for text, start, end in [*MOMENTS, ("a box", 5, ""), ("the whole file", "", "")]
        ),
        delimiter=",",
    ),
    "via.json": json.dumps(
        {
            "attribute": VIA_ATTRIBUTES,
            "file": {"7": {"fname": "yard.mp4"}},
            "view": {"1": {"fid_list": ["7"]}},
            "metadata": {f"1_{z}": {"vid": "1", "z": z, "av": values} for z, values in VIA_MARKS},
        }
    ),
    "label studio, typed regions.json": studio(
        ("a", {"start": 2, "end": 9.6, "labels": ["Animal"]}),
        ("a", {"start": 2, "end": 9.6, "text": ["a dog digs"]}),
        ("b", REGIONS[1]),
        ("c", {"choices": ["Blurry"]}),
    ),
    "label studio, frames.json": studio(
        ("a", {"ranges": [{"start": 51, "end": 240}], "timelinelabels": ["a dog digs"]}),
        ("b", {"ranges": [{"start": 1601, "end": 1750}], "timelinelabels": ["it sits"]}),
    ),
    "label studio, min.json": json.dumps([FLAT | {"tricks": REGIONS}]),
    "label studio.csv": table([*FLAT, "label"], [*FLAT.values(), json.dumps(REGIONS)], delimiter=","),
    "yard.en.srt": "1\n00:00:02,000 --> 00:00:09,600\n<i>a dog</i>\ndigs\n\n"
    "2\n00:01:04,000 --> 00:01:10,000\n{\\an8}it sits\n",
    "yard.vtt": "WEBVTT\n\nfirst\n00:02.000 --> 00:09.600 align:start\n<v Rex>a dog&nbsp;digs\n\n"
    "NOTE aside\n\nsecond\n00:01:04.000 --> 00:01:10.000\nit sits\n",
    "yard.ass": "[Script Info]\n\n[Events]\nDialogue: 0,0:00:02.00,0:00:09.60,Default,,0,0,0,,a dog\\Ndigs\n"
    "Comment: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,no\n"
    "Dialogue: 0,0:01:04.00,0:01:10.00,Default,,0,0,0,,it sits",
    "whisper/yard.json": json.dumps(
        {"text": "all", "segments": [{"start": a, "end": b, "text": text} for text, a, b in MOMENTS]}
    ),
    "no video column/yard.csv": table(("text", "start", "end"), *MOMENTS, delimiter=";").replace(".", ","),
}


def write(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / name


def moments(path, **options):
    queries = read_annotations(path, test=True, **options).queries
    files = match_videos([query.video for query in queries], ["yard.mp4", "shed.mp4"], "own")
    return [(files[query.video], query.text, *query.windows_s[0]) for query in queries]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_moments(tmp_path, name):
    assert moments(write(tmp_path, name, EXPORTS[name]), fps=25) == [("yard.mp4", *row) for row in MOMENTS]


def test_an_elan_document_gives_every_tier_or_the_chosen_one(tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("file:///C:/films/sound.wav")
    document.add_linked_file("file:///C:/films/yard.mp4", time_origin="1000")
    document.add_annotation("default", 1000, 8600, "a dog digs")
    document.add_annotation("default", 9000, 9500, "")
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_tier("French", "gloss", parent="default")
    document.add_ref_annotation("French", "default", 2000, "un chien creuse")
    document.to_file(str(tmp_path / "session.eaf"))
    both = [("yard.mp4", text, 2, 9.6) for text in ("a dog digs", "un chien creuse")]
    assert moments(tmp_path / "session.eaf") == both
    assert moments(tmp_path / "session.eaf", columns={"query": "French"}) == both[1:]
    with pytest.raises(UserError, match=r"'German', is not there\. It has 'default', 'French'"):
        moments(tmp_path / "session.eaf", columns={"query": "German"})


def test_a_folder_holds_a_file_for_each_video(tmp_path):
    for name in ("yard.vtt", "shed.vtt"):
        write(tmp_path, name, EXPORTS["yard.vtt"])
    write(tmp_path, "empty.srt", "")
    write(tmp_path, "yard.mp4", "not annotations")
    assert moments(tmp_path) == [(video, *row) for video in ("shed.mp4", "yard.mp4") for row in MOMENTS]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", EXPORTS["label studio, frames.json"], "task 1: its ranges count frames.*dataset.fps"),
        ("a.json", studio(("a", {"start": 1})), "an export of Label Studio, but.*'end'"),
        ("a.csv", EXPORTS["via.csv"].replace('[""yard', "[yard"), "an export of VIA, but"),
        ("a.tsv", tabs(BORIS_EVENTS, "1,a.mp4,90,25,dog,digs,,START"), "line 2: this START has no STOP"),
        ("a.tsv", tabs(BORIS_EVENTS, "1,a.mp4,90,25,dog,digs,,STOP"), "line 2: STOP is out of turn"),
        (
            "a.tsv",
            tabs(BORIS_8, "o,0,90,dog,x,STATE,1,2,1,a.mp4,", "o,0,90,dog,x,STATE,61,62,1,b.mp4,"),
            "line 3: this observation plays several files",
        ),
        (
            "a.tsv",
            tabs(
                "Player #1,a.mp4",
                "Player #1,b.mp4",
                BORIS_EVENTS,
                "61,b.mp4,90,25,dog,digs,,START",
                "62,b.mp4,90,25,dog,digs,,STOP",
            ),
            "line 4: this observation plays several files",
        ),
        ("a.srt", EXPORTS["yard.en.srt"].replace("00:01:10,000", "soon"), "line 7: expected times such as"),
        ("a.vtt", EXPORTS["yard.vtt"].replace("00:09.600", "00:09,600"), "line 4: expected times such as"),
        ("a.csv", EXPORTS["via.csv"].replace("# ATTRIBUTE", '"# ATTRIBUTE'), "ATTRIBUTE line was changed"),
        ("a.eaf", "<ANNOTATION_DOCUMENT", "not an ELAN document"),
        ("a.txt", tabs("yard,2.0,9.6,a dog digs"), "found no header"),
    ],
)
def test_a_doubtful_export_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_annotations(write(tmp_path, name, text))


def test_a_boris_event_that_runs_into_the_next_file_is_a_moment_in_each(tmp_path):
    row = "o,player #1:C:/shed.mp4;C:/yard.mp4|player #2:side.mp4,10,30;90|120,digs,STATE,35,45,yard.mp4"
    header = (
        "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavior type,Start (s),Stop (s),"
    )
    path = write(tmp_path, "a.tsv", tabs(f"{header}Media file name", row))
    assert moments(path) == [("shed.mp4", "digs", 25, 30), ("yard.mp4", "digs", 0, 5)]


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_label_studios_flat_exports_give_the_typed_texts_or_the_labels_as_chosen(tmp_path, name):
    def export(*typed):
        task = FLAT | {"tricks": REGIONS, "said": typed}
        cells = [json.dumps(value) if key in ("tricks", "said") else value for key, value in task.items()]
        return write(
            tmp_path, name, json.dumps([task]) if "json" in name else table(task, cells, delimiter=",")
        )

    path = export("one", "two")
    with pytest.raises(UserError, match="the labels in 'tricks', or the texts in 'said'"):
        moments(path)
    assert moments(path, columns={"query": "tricks"}) == [("yard.mp4", *row) for row in MOMENTS]
    assert moments(path, columns={"query": "said"}) == [
        ("yard.mp4", "one", 2, 9.6),
        ("yard.mp4", "two", 64, 70),
    ]
    with pytest.raises(UserError, match="2 regions and 3 texts"):
        moments(export("one", "two", "three"), columns={"query": "said"})

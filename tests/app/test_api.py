import io
import json
import shutil
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from starlette.testclient import TestClient

from hvsarn.pipeline.app.server import listen, make_app
from hvsarn.pipeline.app.studio import Options, Studio
from hvsarn.pipeline.cli import main
from tests.app.browsing import png
from tests.video.clips import encode, read_timestamp

OWN = "http://127.0.0.1:8470"
SENTENCE = "a door opens"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "clips").mkdir()
    encode(home / "clips/a.mp4", seconds=6)
    encode(home / "clips/b.avi", "-c:v mpeg4 -q:v 4", seconds=5, first_stamp=100)
    encode(home / "private.mp4", seconds=1)
    (home / "clips/link.mp4").symlink_to(home / "private.mp4")
    (home / "clips/broken.mp4").write_text("not a video")
    (home / "clips/notes.txt").write_text("secret")
    return home


@contextmanager
def client_of(studio):
    studio.start()
    try:
        yield TestClient(make_app(studio, any_user=True), base_url=OWN)
    finally:
        studio.close()


@pytest.fixture(scope="module")
def client(home, encoder):
    options = Options(home / "clips", encoder=str(encoder), store=home / "features")
    with chdir(home), client_of(Studio(options)) as client:
        assert client.get("/api/search", params={"q": SENTENCE}).status_code == 200
        yield client


@pytest.fixture(scope="module")
def ids(client):
    return {video["name"]: video["id"] for video in client.get("/api/videos").json()}


def label(video, **changes):
    return {"video": video, "start": 1, "end": 2, "text": SENTENCE, "accepted": True} | changes


@pytest.mark.parametrize("poor", [False, True])
def test_the_api_gives_the_json_of_search(client, home, encoder, poor):
    arguments = [home / "clips", SENTENCE, "--encoder", encoder, "--store", home / "features", "--top", 3]
    printed = CliRunner().invoke(main, ["search", *map(str, arguments), "--json", *["--all"] * poor]).stdout
    answered = client.get("/api/search", params={"q": SENTENCE, "top": 3} | ({"all": 1} if poor else {}))
    assert answered.json() == json.loads(printed)
    assert answered.json() or not poor


def test_eight_searches_at_once_are_answered_while_indexing_waits(client, home, encoder, tmp_path):
    shutil.copytree(home / "features", tmp_path / "features")
    (tmp_path / "clips").mkdir()
    shutil.copy(home / "clips/a.mp4", tmp_path / "clips")
    encode(tmp_path / "clips/new.mp4", seconds=3, first_stamp=50)
    studio = Studio(Options(tmp_path / "clips", encoder=str(encoder), store=tmp_path / "features"))
    index, begun, go_on = studio.indexer.localizer.index, threading.Event(), threading.Event()

    def held_up(folder, report):
        return index(folder, lambda progress: (report(progress), begun.set(), go_on.wait(60)))

    studio.indexer.localizer.index = held_up
    with client_of(studio) as own, ThreadPoolExecutor(16) as pool:
        assert begun.wait(60)
        asked = [{"q": f"{SENTENCE} {'again ' * (number % 2)}", "all": 1} for number in range(8)]
        whole = [pool.submit(own.get, "/api/search", params=params) for params in asked]
        so_far = list(pool.map(lambda params: own.get("/api/answers", params=params).json(), asked))
        old, new = (f"/api/videos/{video}" for video in studio.shelf.videos)
        curves = [own.get(f"{video}/evidence", params=asked[0]).json() for video in (old, new)]
        alike = [own.get("/api/answers", params={"like": video, "end": 2}) for video in studio.shelf.videos]
        indexing = own.get("/api/state").json()["indexing"]
        go_on.set()
        assert [each.result().json() for each in whole] == [
            own.get("/api/search", params=p).json() for p in asked
        ]
    assert indexing["running"]
    assert indexing["progress"]["files_done"] < indexing["progress"]["files"]
    assert [bool(curve) for curve in curves] == [each.is_success for each in alike] == [True, False]
    assert so_far == so_far[:2] * 4
    assert {moment["video"] for moment in so_far[0]["moments"]} == {str(tmp_path / "clips/a.mp4")}
    assert len({moment["video"] for moment in whole[0].result().json()}) == 2


def test_a_video_that_arrives_is_indexed(encoder, home, tmp_path, monkeypatch):
    monkeypatch.setattr("hvsarn.pipeline.app.indexer.LOOK_EVERY_S", 0.05)
    shutil.copy(home / "clips/a.mp4", tmp_path)
    with client_of(Studio(Options(tmp_path, encoder=str(encoder), store=home / "features"))) as own:
        own.get("/api/search", params={"q": SENTENCE})
        shutil.copy(home / "clips/b.avi", tmp_path / ".copying")
        (tmp_path / ".copying").rename(tmp_path / "b.avi")
        deadline = time.monotonic() + 60
        while "b.avi" not in own.get("/api/answers", params={"q": SENTENCE}).text or (
            "b.avi" not in own.get("/api/videos").text
        ):
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_nothing_outside_the_folder_is_served(client, ids, home):
    outside = str(home / "private.mp4")
    paths = ["..%2Fprivate.mp4", outside.replace("/", "%2F"), "notes.txt", ids["link.mp4"]]
    parts = ["", "/file", "/picture?at_s=0", "/piece?number=0", "/evidence?q=a"]
    addresses = [f"/api/videos/{path}{part}" for path in paths for part in parts]
    addresses += ["/..%2Fserver.py", "/%2e%2e/server.py", f"/{outside}", f"/api/answers?like={outside}&end=1"]
    assert {client.get(address).status_code for address in addresses} == {404}
    for video in (outside, "../private.mp4", ids["link.mp4"]):
        assert (
            client.post("/api/export", json={"format": "clips", "moments": [label(video)]}).status_code == 404
        )
    assert client.post("/api/labels", json={"add": label(outside)}).status_code == 404
    assert client.put("/api/model", json={"model": str(home)}).status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "videos.example"},
        {"Host": "127.0.0.1.example:8470", "Origin": "http://127.0.0.1.example:8470"},
        {"Origin": "https://videos.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_other_sites_can_neither_read_nor_write(client, ids, home, headers):
    assert client.get(f"/api/videos/{ids['a.mp4']}/file", headers=headers).status_code == 403
    assert client.post("/api/labels", json={"add": label(ids["a.mp4"])}, headers=headers).status_code == 403
    assert client.post("/api/training", headers=headers).status_code == 403
    assert not (home / "clips/labels.csv").exists()


@pytest.mark.parametrize("own", [True, False])
def test_only_the_user_who_started_it_is_answered(home, encoder, monkeypatch, own):
    monkeypatch.setattr("hvsarn.pipeline.app.guard.is_own", lambda *ends: own and ends == (peer, server))
    peer, server = ("127.0.0.1", 50000), ["127.0.0.1", 8470]
    studio = Studio(Options(home / "clips", encoder=str(encoder), store=home / "features"))
    client = TestClient(make_app(studio), base_url=OWN, client=peer)
    assert {client.get(path).status_code for path in ("/", "/api/videos")} == {200 if own else 403}


def test_a_link_or_a_tunnel_opens_the_page(client):
    headers = {"Host": "localhost:9000", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert (
        "default-src 'self'"
        in client.get("/", headers=headers).raise_for_status().headers["Content-Security-Policy"]
    )


def test_it_listens_on_loopback_and_names_a_port_in_use(home):
    with listen(0) as listener:
        host, port = listener.getsockname()
        result = CliRunner().invoke(main, ["serve", str(home / "clips"), "--port", str(port)])
        assert (host, listener.family) == ("127.0.0.1", socket.AF_INET)
    assert result.exit_code == 1
    assert f"Port {port} is in use" in result.stderr


def test_a_thumbnail_shows_its_time_and_a_file_can_be_read_in_part(client, ids, home):
    picture = Image.open(io.BytesIO(client.get(f"/api/videos/{ids['b.avi']}/picture?at_s=3.5").content))
    assert read_timestamp(np.asarray(picture)) == 103.5
    part = client.get(f"/api/videos/{ids['a.mp4']}/file", headers={"Range": "bytes=10-19"})
    assert part.content == (home / "clips/a.mp4").read_bytes()[10:20]


def test_a_picture_or_a_moment_stands_in_for_the_sentence(client, ids):
    for query in (client.post("/api/pictures", content=png("red")).json(), {"like": ids["a.mp4"], "end": 2}):
        assert client.get("/api/answers", params=query).json()["moments"]
        evidence = client.get(f"/api/videos/{ids['b.avi']}/evidence", params=query).json()
        assert len(evidence["curve"]) == len(evidence["times_s"]) > 1


def test_several_clips_come_as_one_archive(client, ids):
    order = {"format": "clips", "moments": [label(ids["a.mp4"]), label(ids["b.avi"])]}
    archive = zipfile.ZipFile(io.BytesIO(client.post("/api/export", json=order).content))
    assert archive.namelist() == ["01 a 0m01s.mp4", "02 b 0m01s.mp4"]


def test_a_training_run_that_fails_says_why_and_one_can_be_stopped(encoder, home, tmp_path):
    (tmp_path / "labels.csv").write_text("video,start,end,query\na,1,2,a door\nb,1,2,a cat\n")
    options = Options(
        home / "clips", labels=tmp_path / "labels.csv", encoder=str(encoder), settings={"fames": 8}
    )
    with chdir(tmp_path), client_of(Studio(replace(options, store=home / "features"))) as own:

        def outcome():
            while (training := own.get("/api/state").json()["training"])["running"]:
                time.sleep(0.05)
            return training

        own.post("/api/training").raise_for_status()
        assert "already" in own.post("/api/training").json()["detail"]
        own.delete("/api/training").raise_for_status()
        assert outcome() == {"running": False, "progress": None, "error": "", "trained": None}
        own.post("/api/training").raise_for_status()
        assert "fames" in outcome()["error"]


def test_mistakes_get_one_message(client, ids, home):
    assert list(client.get("/api/state").json()["indexing"]["unreadable"]) == [str(home / "clips/broken.mp4")]
    for response, words in [
        (client.get("/api/search?q=a&top=0"), "top"),
        (client.get("/api/search?q=a&top=many"), "top"),
        (client.get("/api/search"), "sentence"),
        (client.get(f"/api/videos/{ids['broken.mp4']}"), "not a video"),
        (client.post("/api/pictures", content=b"words"), "picture"),
        (client.post("/api/labels", json={"add": label(ids["a.mp4"], end=0)}), "after its start"),
        (
            client.post("/api/export", json={"format": "/../a.csv", "moments": [label(ids["a.mp4"])]}),
            "format",
        ),
        (client.post("/api/training"), "two videos"),
    ]:
        assert response.status_code in (400, 422)
        assert words in response.json()["detail"]

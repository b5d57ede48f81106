import json
import re

import opentimelineio as otio
import pytest

from hvsarn.pipeline.datasets.annotations import read_annotations
from tests.app.browsing import opened, png, served, shown_time, until
from tests.released.conftest import released  # noqa: F401
from tests.video.clips import H264, encode

SENTENCE = "a door <script>a</script>"  # which would throw, and is short enough for the tiny encoder
AVI = "<script>alert(2)<img src=x onerror=alert(3)>.avi"
LABELLED = 15  # videos: enough to hold some out


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "clips").mkdir()
    encode(home / "clips" / AVI, "-f lavfi -i sine=d=3 -c:a pcm_s16le -c:v mpeg4 -q:v 4 -bf 2", seconds=12)
    encode(home / "clips/late clock.mp4", f"{H264} -output_ts_offset 5", seconds=7)
    for number in range(LABELLED):
        encode(home / f"clips/take {number}.mp4", fps=10, seconds=6 + number / 10)
    rows = (f"take {number},1,3,a cat sits,mine\n" for number in range(LABELLED))
    (home / "clips/labels.csv").write_text("video,start,end,query,owner\n" + "".join(rows))
    (home / "quick.yaml").write_text("training: {epochs: 1}\n")
    return home


@pytest.fixture(scope="module")
def url(home, encoder):
    with served("clips", "--encoder", encoder, "--configfile", "quick.yaml", cwd=home) as (url, process):
        yield url
    assert process.returncode == 0


def search(page, sentence):
    until(page, "document.querySelector('.card') && document.querySelector('#indexing').hidden")
    page.fill("#sentence", sentence)
    page.keyboard.press("Enter")
    wait_for_results(page)


def wait_for_results(page):
    page.locator("#cards[aria-busy=false] .score:not(:empty)").first.wait_for()


def open_video(page, name):
    page.click("[data-tab=videos]")
    page.locator(".card", has_text=name).click()
    until(page, "video.currentTime > 0 && document.querySelector('#ruler span')")


def bounds(page):
    page.locator("#end").wait_for()
    return [float(page.get_attribute(f"#{side}", "aria-valuenow")) for side in ("start", "end")]


def saved(page, home, text):
    until(page, "sessionStorage.outbox === '[]'")
    queries = read_annotations(home / "clips/labels.csv").queries
    return [(query.video, *query.windows_s[0]) for query in queries if query.text == text]


def watch_loop(page):
    """Check that the picture's own time advances inside the moment, and comes round again."""
    (start_s, end_s), times_s = bounds(page), []
    until(page, f"video.currentTime > {start_s}")
    while len(set(times_s)) < 3 or times_s[-1] >= max(times_s):
        times_s.append(shown_time(page)[1])
        assert start_s - 0.15 <= times_s[-1] <= end_s + 0.5  # a busy machine is late to turn back
        assert len(times_s) < 1000
        page.wait_for_timeout(40)


def test_search_play_correct_reload_train_switch_and_export(browser, url, home):
    with opened(browser, url) as page:
        search(page, SENTENCE)
        page.locator(".card", has_text="take").first.click()
        video, (start_s, end_s) = page.inner_text("#title"), bounds(page)
        watch_loop(page)
        assert page.get_attribute("#track path", "d")

        track, handle = page.locator("#track").bounding_box(), page.locator("#end").bounding_box()
        pixels = 0.4 * (end_s - start_s) / float(page.get_attribute("#end", "aria-valuemax")) * track["width"]
        page.mouse.move(handle["x"] + 8, handle["y"] + 50)
        page.mouse.down()
        page.mouse.move(handle["x"] + 8 - pixels, handle["y"] + 50, steps=4)
        page.mouse.up()
        trimmed_s = pytest.approx([start_s, end_s - 0.4 * (end_s - start_s)], abs=0.03)
        ((name, *span_s),) = saved(page, home, SENTENCE)
        assert (name, span_s) == (video, trimmed_s)

        page.reload()
        assert bounds(page) == trimmed_s
        assert page.input_value("#text") == SENTENCE
        assert page.inner_text(".card[aria-current=true] .status") == "Accepted"

        page.click("#open-training")
        page.click("#start-training")
        page.locator("#training-progress").wait_for()
        page.locator("#outcome:visible, #training-error:visible").wait_for(timeout=600_000)
        assert page.inner_text("#training-error") == ""
        assert "in 5 videos that training never saw" in page.inner_text("#outcome")
        (model,) = home.glob("results/*/*/model")
        metrics = json.loads(model.with_name("metrics.json").read_text())
        assert page.locator("#outcome tbody td").last.inner_text() == f"{metrics['mIoU']:.1f}%"

        with page.expect_response(re.compile("/api/answers")):
            page.click("#use-trained")
        wait_for_results(page)
        assert home / page.input_value("#model") == model

        page.click("#open-export")
        page.get_by_label("Everything accepted").check()
        page.select_option("#format", ".otio")
        with page.expect_download() as download:
            page.click("#download")
        assert download.value.suggested_filename == "moments.otio"
        clips = otio.adapters.read_from_string(download.value.path().read_text()).find_clips()
        assert len(clips) == len(read_annotations(home / "clips/labels.csv").queries) > LABELLED
        assert (clips[-1].name, clips[-1].markers[0].name) == (video, SENTENCE)
        assert clips[-1].source_range.end_time_exclusive().to_seconds() == pytest.approx(span_s[1], abs=0.1)
        with page.expect_response(re.compile("/api/answers")):
            page.select_option("#model", "")
    assert (home / "clips/labels.csv").read_text().count(",mine\n") == LABELLED


@pytest.mark.parametrize("name", [AVI, "late clock.mp4"])
def test_a_file_that_the_browser_would_not_play_right_is_converted(browser, url, name):
    with opened(browser, url) as page:
        open_video(page, name)
        until(page, "video.src.startsWith('blob:') && video.readyState > 2")
        assert page.inner_text("#title") == name
        for time_s in (6.55, 1.55, 4.02):
            page.evaluate(
                "time => { const v = document.querySelector('video'); v.pause(); v.currentTime = time }",
                time_s,
            )
            assert shown_time(page) == pytest.approx((time_s, time_s), abs=0.035)
        page.evaluate("document.querySelector('video').playbackRate = 8")
        page.keyboard.press("Space")
        until(page, "video.ended")
        assert page.locator("body script, [onerror]").count() == 0


def test_keys_mark_trim_reject_and_undo_and_a_second_tab_follows(browser, url, home):
    with opened(browser, url) as page, opened(browser, url) as other:
        open_video(page, AVI)
        page.keyboard.press("Space")
        page.evaluate("document.querySelector('video').currentTime = 7.5")
        page.keyboard.press("n")
        page.keyboard.type("a wave\n")
        assert saved(page, home, "a wave") == [(AVI, 7.5, 11.5)]
        for key in ("Shift+ArrowRight", "o"):
            page.keyboard.press(key)
        page.focus("#start")
        for key in ("ArrowLeft", "ArrowLeft", "ArrowLeft", "Space"):
            page.keyboard.press(key)
        assert saved(page, home, "a wave") == [(AVI, 7.4, 8.5)]
        watch_loop(page)

        other.click("[data-tab=labels]")
        other.locator(".card", has_text="a wave").click()
        other.keyboard.press("x")
        assert saved(other, home, "a wave") == []
        page.locator("#reject[aria-pressed=true]").wait_for()
        other.keyboard.press("u")
        assert saved(other, home, "a wave") == [(AVI, 7.4, 8.5)]
        other.keyboard.press("Delete")
        assert saved(other, home, "a wave") == []


def test_a_change_that_the_server_missed_is_saved_after_a_reload(browser, url, home):
    page = browser.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    open_video(page, "take 3.mp4")
    page.route("**/api/labels?", lambda route: route.abort())
    page.keyboard.press("n")
    page.keyboard.type("a late word\n")
    page.get_by_text("Not saved yet").wait_for()
    page.goto("about:blank")
    page.unroute("**/api/labels?")
    page.goto(url)
    assert [video for video, *_ in saved(page, home, "a late word")] == ["take 3.mp4"]
    page.close()


def test_a_picture_and_more_like_this_on_a_dark_phone(browser, url):
    with opened(browser, url, viewport={"width": 390, "height": 800}, color_scheme="dark") as page:
        page.locator(".card").first.wait_for()
        with page.expect_response(re.compile(r"/api/answers\?picture")):
            page.evaluate(
                """bytes => {
                    const dataTransfer = new DataTransfer();
                    dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.png"));
                    dispatchEvent(new DragEvent("drop", {dataTransfer}));
                }""",
                list(png("red")),
            )
        wait_for_results(page)
        page.keyboard.press("ArrowDown")
        bounds(page)
        with page.expect_response(re.compile(r"/api/answers\?like")):
            page.keyboard.press("m")
        wait_for_results(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for control in page.locator("header button:visible, #editor button, #text, #bounds").all():
            box = control.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= 390
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 25)"


def test_a_model_with_a_detector_shows_its_boxes_on_the_picture(browser, released):  # noqa: F811
    arguments = ("clips", "--model", "results/objects/paper/model")
    with served(*arguments, cwd=released) as (url, _), opened(browser, url) as page:
        search(page, "a person opens the door")
        page.keyboard.press("ArrowDown")
        page.locator("#boxes div").first.wait_for()
        page.keyboard.press("Space")
        assert page.inner_text("#boxes span").split()[-1] in (released / "objects.txt").read_text()
        drawn, stage = (page.locator(part).bounding_box() for part in ("#boxes", "#stage"))
        width, height = page.evaluate(
            "() => { const v = document.querySelector('video'); return [v.videoWidth, v.videoHeight] }"
        )
        scale = min(stage["width"] / width, stage["height"] / height)
        assert (drawn["width"], drawn["height"]) == pytest.approx((scale * width, scale * height), abs=1)
        assert 2 * drawn["y"] + drawn["height"] == pytest.approx(2 * stage["y"] + stage["height"], abs=2)


def test_a_card_shows_its_moments_verdict(browser, url):
    def doubted(route):
        answers = route.fetch().json()
        for moment, verdict in zip(answers["moments"], ("good", "weak", "poor"), strict=False):
            assert moment["verdict"] in ("good", "weak", "poor")
            moment.update(verdict=verdict, match=verdict != "poor")
        route.fulfill(json=answers | {"moments": answers["moments"][:3]})

    with opened(browser, url) as page:
        page.route("**/api/answers*", doubted)
        search(page, "a red cat")
        assert page.locator(".card .status").all_text_contents() == ["", "Weak match", "Poor match"]

"""What happens in the demo's videos, and so which sentence is true when. Loads no numerical library."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, groupby

DEMO_VERSION = 1  # raise it whenever the videos or the sentences change

STEPS = 32  # the picture changes only between steps, so this is the number of frames to sample
STEP_S = 0.5
DURATION_S = STEPS * STEP_S
VIDEO_COUNTS = {"train": 100, "val": 15, "test": 20}

THINGS = ("cat", "cup", "motorcycle", "person")
SIDES = ("left", "right")
MIN_STEPS = 4  # of any moment
MAX_STEPS = 14


@dataclass(frozen=True)
class Fact:
    """One or two things are in the picture; a single thing may be said to be on one side."""

    things: tuple[str, ...]
    side: str | None = None

    @property
    def sentences(self) -> tuple[str, ...]:
        forms: tuple[str, ...]
        if self.side:
            forms = ("the {0} is on the {side}", "a {0} on the {side} side", "on the {side} there is a {0}")
        elif len(self.things) == 1:
            forms = ("the {0} is in the picture", "a {0} is visible", "we can see the {0}")
        else:
            forms = (
                "the {0} and the {1} are together",
                "a {1} together with a {0}",
                "both the {1} and the {0}",
            )
        return tuple(form.format(*self.things, side=self.side) for form in forms)


FACTS = (
    *(Fact((thing,), side) for thing in THINGS for side in (None, *SIDES)),
    *(Fact(pair) for pair in combinations(THINGS, 2)),
)
# These happen in training but in no test video, so that a search of those can rightly find nothing.
ABSENT_FROM_TEST = (
    Fact(("cup",), "right"),
    Fact(("person",), "left"),
    Fact(("cat", "motorcycle")),
    Fact(("cup", "person")),
)


@dataclass(frozen=True)
class Stay:
    """A thing rests in one quarter of the picture."""

    thing: str
    steps: range
    side: str
    row: int  # 0 is the upper half


@dataclass(frozen=True)
class Script:
    """One video. Three of the things each come once, perhaps move to the other side, and go."""

    name: str
    stays: tuple[Stay, ...]

    def scene(self, step: int) -> tuple[Stay, ...]:
        return tuple(stay for stay in self.stays if step in stay.steps)

    def holds(self, fact: Fact, step: int) -> bool:
        return {stay.thing for stay in self.scene(step) if fact.side in (None, stay.side)} >= set(fact.things)


def windows_s(fact: Fact, videos: Sequence[Script]) -> list[tuple[float, float]]:
    """Return when `fact` holds if `videos` are played in turn. In one video it holds once at most."""
    windows, start = [], 0
    for holds, run in groupby(video.holds(fact, step) for video in videos for step in range(STEPS)):
        end = start + len(list(run))
        if holds:
            windows.append((start * STEP_S, end * STEP_S))
        start = end
    return windows


def true_windows(sentence: str, *videos: str) -> list[tuple[float, float]]:
    """Return when a demo sentence is true of a video, such as "test_003", or of several joined."""
    (fact,) = (fact for fact in FACTS if sentence in fact.sentences)
    by_name = {script.name: script for split in VIDEO_COUNTS for script in scripts(split)}
    return windows_s(fact, [by_name[video.removesuffix(".mp4")] for video in videos])


@cache
def scripts(split: str) -> tuple[Script, ...]:
    banned = ABSENT_FROM_TEST if split == "test" else ()
    return tuple(_draw_script(f"{split}_{index:03d}", banned) for index in range(VIDEO_COUNTS[split]))


def _draw_script(name: str, banned: Sequence[Fact]) -> Script:
    rng = random.Random(name)
    things = rng.sample(THINGS, 3)
    while True:
        script = Script(name, tuple(stay for thing in things for stay in _draw_visit(thing, rng)))
        if _is_clear(script) and not any(windows_s(fact, [script]) for fact in banned):
            return script


def _draw_visit(thing: str, rng: random.Random) -> list[Stay]:
    length = rng.randint(MIN_STEPS + 1, MAX_STEPS)
    start = rng.randint(0, STEPS - length)
    end, row, (side, other) = start + length, rng.randrange(2), rng.sample(SIDES, 2)
    if length < 2 * MIN_STEPS or rng.random() < 0.3:
        return [Stay(thing, range(start, end), side, row)]
    move = rng.randint(start + MIN_STEPS, end - MIN_STEPS)
    return [Stay(thing, range(start, move), side, row), Stay(thing, range(move, end), other, row)]


def _is_clear(script: Script) -> bool:
    """No thing covers another, and no fact holds only fleetingly."""
    for a, b in combinations(script.stays, 2):
        if (a.side, a.row) == (b.side, b.row) and set(a.steps) & set(b.steps):
            return False
    pairs = (fact for fact in FACTS if len(fact.things) == 2)
    return all(
        end - start >= MIN_STEPS * STEP_S for fact in pairs for start, end in windows_s(fact, [script])
    )

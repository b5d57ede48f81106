"""A decoding process whose readers fail after three frames, for files named `<reader>-<fault>.mp4`."""

import os
import time

from hvsarn.pipeline.video import decord_reader, pyav_reader, worker

FAULTS = {"hangs": lambda: time.sleep(600), "crashes": lambda: os._exit(9), "raises": lambda: 1 / 0}


def break_reader(module, name):
    read = module.read

    def faulty(video, *arguments, **options):
        reader, _, fault = video.path.stem.partition("-")
        for index, frame in enumerate(read(video, *arguments, **options)):
            if index == 3 and reader in (name, "both"):
                FAULTS[fault]()
            yield frame

    module.read = faulty


if __name__ == "__main__":
    break_reader(decord_reader, "decord")
    break_reader(pyav_reader, "pyav")
    worker.main()

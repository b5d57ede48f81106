"""Vectors as text, a word and its numbers to a line: GloVe's files, and fastText's `.vec`.

gensim's own loader converts one number at a time, and fails on the words with spaces in GloVe 840B. Here the
file is parsed in blocks, once, into a matrix from which later uses pick. Words that `tokenize` never yields
are left out, and a word without a lower-case row takes the row of its most frequent spelling.
"""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, compress, islice
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ..errors import UserError
from ..files import read_json, write_json
from .archives import cached, damaged, open_vectors, progress
from .table import WordTable
from .tokens import is_word

BLOCK_ROWS = 1024
# Plain text has no checksum and states no length, but the published files' rows are known.
PUBLISHED_ROWS = {"6B": 400_000, "42B": 1_917_494, "840B": 2_196_017, "twitter.27B": 1_193_514}
_PUBLISHED_NAME = re.compile(r"glove\.(.+)\.\d+d\.txt")
_NUMBER = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d+)?")
_DECIMAL = re.compile(rb"-?\d+\.\d+(e[-+]?\d+)?")


def read_text_vectors(path: Path, wanted: Collection[str], frequent: int, downloads: Path) -> WordTable:
    """Return the file's first `frequent` words, and those of `wanted` that it has."""
    folder = cached(path, downloads, lambda target: _parse(path, target))
    try:
        index = read_json(folder / "words.json")
        words = index["words"]
        numbers = range(len(words))
        chosen = sorted({*numbers[:frequent], *compress(numbers, map(set(wanted).__contains__, words))})
        rows = np.load(folder / "rows.npy")[chosen]
        vectors = _read_rows(folder / "matrix.f32", rows.tolist(), index["shape"][1])
    except (FileNotFoundError, EOFError, ValueError) as error:
        raise UserError(f"{folder.parent} is damaged ({error}). Delete it: it will be rebuilt.") from error
    return WordTable(tuple(words[number] for number in chosen), vectors)


def _read_rows(path: Path, rows: list[int], width: int) -> NDArray[np.float32]:
    """Read rows one by one: a memory map pulls in their neighbours too, nearly the whole file."""
    vectors = np.empty((len(rows), width), np.float32)
    with path.open("rb", buffering=0) as stream:
        for vector, row in zip(vectors, rows, strict=True):
            stream.seek(row * vector.nbytes)
            if stream.readinto(vector.data) < vector.nbytes:
                raise EOFError(f"{path.name} ends early")
    return vectors


def _parse(path: Path, folder: Path) -> None:
    folder.mkdir()
    rows: dict[str, int] = {}  # by each word's first appearance, which is by frequency
    with open_vectors(path) as stream, (folder / "matrix.f32").open("wb") as matrix:
        needed = _needed(_entries(path, stream), rows)
        count = width = 0
        while block := list(islice(needed, BLOCK_ROWS)):
            vectors = _numbers(path, block)
            matrix.write(vectors.data)
            count, width = count + len(vectors), vectors.shape[1]
    if not rows:
        raise damaged(path, "it holds no words")
    np.save(folder / "rows.npy", np.fromiter(rows.values(), np.int32))
    write_json(folder / "words.json", {"shape": [count, width], "words": list(rows)}, indent=None)


def _entries(path: Path, stream: IO[bytes]) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield each row's line number, word and numbers, and check that none is short or missing."""
    first = stream.readline(2**20).removeprefix(codecs.BOM_UTF8)
    fields = first.split()
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        promised, width, lines = int(fields[0]), int(fields[1]), enumerate(stream, 2)
    elif len(fields) > 1 and _NUMBER.fullmatch(fields[1]):
        promised, width, lines = 0, len(fields) - 1, enumerate(chain([first], stream), 1)
    else:
        raise UserError(
            f"{path} does not start with a word and its numbers. Give GloVe's text or zip, or fastText's "
            ".vec, .bin or .bin.gz. If it is one of those, delete it and download it again."
        )
    count = 0
    with progress(path, promised or None) as bar:
        for number, line in lines:
            word, _, numbers = line.rstrip().partition(b" ")
            if not word and not numbers:
                continue
            count += 1
            bar.update()
            found = numbers.count(b" ") + bool(numbers)
            if found == width:
                yield number, word, numbers
            elif found < width or _DECIMAL.fullmatch(numbers.rsplit(b" ", width)[0].split(b" ")[-1]):
                raise damaged(path, f"line {number:,} has {found} numbers, not {width}")
            # Otherwise the word has spaces in it.
    name = _PUBLISHED_NAME.fullmatch(path.name)
    if not promised and name and count < PUBLISHED_ROWS.get(name[1], 0):
        raise UserError(
            f"{path} is truncated: the published file has {PUBLISHED_ROWS[name[1]]:,} rows, and this has "
            f"{count:,}. Unpack or copy it again or, if it was cut on purpose, give it another name."
        )
    if count < promised:
        raise UserError(
            f"{path} is truncated: its first line promises {promised:,} rows, and {count:,} follow. "
            "Download it again or, if it was cut on purpose, remove that line."
        )


def _needed(entries: Iterable[tuple[int, bytes, bytes]], rows: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    """Yield the line number and numbers of each row worth keeping, and note its place in `rows`."""
    cased: set[str] = set()  # words whose row, so far, is that of another spelling
    count = 0
    for number, written, numbers in entries:
        spelling = written.decode(errors="replace")
        word = spelling.lower()
        if word in rows:
            if word != spelling or word not in cased:
                continue
            cased.remove(word)
        elif not is_word(word):
            continue
        elif word != spelling:
            cased.add(word)
        rows[word] = count
        count += 1
        yield number, numbers


def _numbers(path: Path, block: list[tuple[int, bytes]]) -> NDArray[np.float32]:
    """Convert rows of text to [n, E]. A bad block is halved until its bad line is found."""
    try:
        vectors = np.loadtxt([text for _, text in block], np.float32, comments=None, delimiter=" ", ndmin=2)
        if np.isfinite(vectors).all():
            return vectors
    except ValueError:
        pass
    if len(block) == 1:
        raise damaged(path, f"line {block[0][0]:,} has a value that is not a finite number")
    half = len(block) // 2
    return np.concatenate([_numbers(path, block[:half]), _numbers(path, block[half:])])

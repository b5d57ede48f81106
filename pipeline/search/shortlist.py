"""Which pieces of a large library are worth reading for a query.

Each shard of an encoder's store gets a summary, once: a vector of bytes for every few seconds. A scan of
the summaries is quicker than a graph is to build, and as good for a sentence as for a picture. NumKong, which
USearch is built on, does it: USearch's own exact search is 200 times slower beside a busy Python thread.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numkong
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from ..files import atomic
from ..hardware import cpu_count
from ..inference.untrained import CUT
from ..progress import Bar
from ..store.shard import Shard
from ..store.store import Store

FOLDER = "summaries-1"  # raise the number when their contents change
RUN_S = 4  # that one vector of a summary covers, unless there is a cut
RUNS_PER_ENTRY = 6  # that are asked for at first, as the best come in clusters
BYTE = 127


@dataclass(frozen=True)
class _Summary:
    codes: NDArray[np.int8]  # [n, D]; a vector is centre + code * step
    centre: NDArray[np.float32]  # [D]
    step: NDArray[np.float32]  # [D]
    entries: NDArray[np.int32]  # [n] rows of the shard

    @classmethod
    def of(cls, store: Store, shard: Shard) -> "_Summary":
        runs = []
        for piece in map(store.read, shard.keys):
            vectors = piece.features[:, 0].astype(np.float32)
            changes = np.einsum("nd,nd->n", vectors[1:], vectors[:-1]) < 1 - CUT
            firsts = np.flatnonzero(np.append(True, changes | (np.diff(piece.times_s // RUN_S) > 0)))
            sums = np.add.reduceat(vectors, firsts)
            runs.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
        means = np.concatenate(runs)
        centre = means.mean(0, dtype=np.float32)
        step = np.maximum(np.abs(means - centre).max(0), 1e-9) / BYTE
        entries = np.repeat(np.arange(len(runs), dtype=np.int32), list(map(len, runs)))
        return cls(np.round((means - centre) / step).astype(np.int8), centre, step, entries)

    def best(self, vector: NDArray[np.float32], count: int) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Return the highest cosines, and the entries that they are in."""
        query = vector * self.step
        scale = np.abs(query).max() / BYTE
        codes, count = np.round(query / scale).astype(np.int8), min(count, len(self.codes))
        products = np.asarray(numkong.cdist(self.codes, codes[None], "dot"))[:, 0]
        rows = np.argpartition(products, -count)[-count:]
        return products[rows] * scale + vector @ self.centre, self.entries[rows]


class Summaries:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.folder / FOLDER
        self._loaded: dict[Path, _Summary] = {}

    def _path(self, shard: Shard) -> Path:
        return self._folder / f"{shard.path.stem}.safetensors"

    def _of(self, shard: Shard) -> _Summary:
        if shard.path not in self._loaded:
            try:
                summary = _Summary(**load_file(self._path(shard)))
            except (OSError, SafetensorError, TypeError):
                summary = _Summary.of(self._store, shard)
                with suppress(OSError), atomic(self._path(shard)) as temporary:  # the store may be read-only
                    temporary.write_bytes(save(vars(summary)))
                    self._sweep()
            self._loaded[shard.path] = summary
        return self._loaded[shard.path]

    def _sweep(self) -> None:
        """Forget the shards that were pruned."""
        for path in self._folder.glob("[!.]*.safetensors"):
            if not (self._store.folder / "shards" / f"{path.stem}.h5").exists():
                path.unlink(missing_ok=True)

    def shortlist(self, keys: Iterable[str]) -> "Shortlist":
        """Return the part that covers these entries."""
        rows: dict[Shard, list[int]] = {}
        unpacked, parts = [], []
        for key in keys:
            if place := self._store.place(key):
                rows.setdefault(place[0], []).append(place[1])
            else:
                unpacked.append(key)
        for shard, wanted in Bar(rows.items(), "Summarising the index", unit="shard"):
            summary = self._of(shard)
            if not (inside := np.isin(summary.entries, wanted)).all():
                summary = replace(summary, codes=summary.codes[inside], entries=summary.entries[inside])
            parts.append((shard.keys, summary))
        return Shortlist(parts, unpacked)


@dataclass(frozen=True)
class Shortlist:
    parts: Sequence[tuple[Sequence[str], _Summary]]
    unpacked: Sequence[str]  # entries that have no summary yet

    def best(self, vector: NDArray[np.float32], count: int) -> list[str]:
        """Return the `count` entries that hold the best runs, and those without a summary."""
        runs, keys = RUNS_PER_ENTRY * count, list[str]()
        while self.parts:
            keys = self._holding(vector, runs)
            if len(keys) >= count or runs >= sum(len(summary.codes) for _, summary in self.parts):
                break
            runs *= RUNS_PER_ENTRY  # a long event has taken most of them
        return [*keys[:count], *self.unpacked]

    def _holding(self, vector: NDArray[np.float32], runs: int) -> list[str]:
        with ThreadPoolExecutor(cpu_count()) as pool:
            found = list(pool.map(lambda part: part[1].best(vector, runs), self.parts))
        cosines, entries = (np.concatenate(column) for column in zip(*found, strict=True))
        parts = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
        best = np.argsort(-cosines, kind="stable")[:runs]
        return list(dict.fromkeys(self.parts[parts[i]][0][entries[i]] for i in best))

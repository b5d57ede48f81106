"""What the store takes on disk, and removing the entries that no index lists."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from hvsarn.pipeline.files import read_json
from hvsarn.pipeline.store.recipe import Recipe
from hvsarn.pipeline.store.store import Store


@dataclass(frozen=True)
class Usage:
    store: Store
    used_by: tuple[str, ...]  # the indexes that refer to it
    kept: frozenset[str]
    entries: int
    total_bytes: int
    unused_bytes: int


def survey(root: Path) -> list[Usage]:
    """Return the usage of each recipe in the store."""
    users: dict[str, list[str]] = defaultdict(list)
    kept: dict[str, set[str]] = defaultdict(set)
    for path in sorted((root / "index").rglob("[!.]*.json")):
        index = read_json(path)
        users[index["folder"]].append(path.relative_to(root / "index").with_suffix("").as_posix())
        kept[index["folder"]].update(entry["key"] for video in index["videos"].values() for entry in video)

    usages = []
    for path in sorted(root.glob("*/recipe.json")):
        store, name = Store(root, Recipe(**read_json(path))), path.parent.name
        sizes = [(file.stem, file.stat().st_size) for file in store.partial_files()]
        for shard in store.shards:
            row_bytes = shard.path.stat().st_size // len(shard.keys)
            sizes += [(key, row_bytes) for key in shard.keys]
        total, unused = sum(size for _, size in sizes), sum(n for key, n in sizes if key not in kept[name])
        usages.append(Usage(store, tuple(users[name]), frozenset(kept[name]), len(sizes), total, unused))
    return usages


def prune(usage: Usage) -> None:
    """Remove the unlisted entries. A shard that is partly in use is copied before it is removed."""
    store = usage.store
    with store.lock("pack"):
        for shard in store.shards:
            if not usage.kept.issuperset(shard.keys):
                store.write([key for key in shard.keys if key in usage.kept])
                shard.path.unlink()
        for file in store.partial_files():
            if file.stem not in usage.kept:
                file.unlink()

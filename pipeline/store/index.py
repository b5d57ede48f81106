"""Index files: where each video of a run or a searched folder is stored. Pruning keeps what they list."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hvsarn.pipeline.files import digest, read_json, write_json
from hvsarn.pipeline.store.shard import FORMAT_VERSION
from hvsarn.pipeline.store.store import Store


def _path(root: Path, name: str) -> Path:
    if not root.resolve().is_relative_to(Path.cwd()):  # other working folders may use the same name
        name = f"{name}.{digest(Path.cwd())}"
    return root / "index" / f"{name}.json"


def write_index(store: Store, name: str, keys: Mapping[str, Sequence[str]]) -> None:
    def entry(key: str) -> dict[str, object]:
        place = store.place(key)
        return {"key": key} | ({"shard": place[0].path.name, "row": place[1]} if place else {})

    index = {
        "format_version": FORMAT_VERSION,
        "folder": store.folder.name,
        "recipe": asdict(store.recipe),
        "videos": {video: [entry(key) for key in video_keys] for video, video_keys in keys.items()},
    }
    write_json(_path(store.root, name), index, indent=None)


def read_index(root: Path, name: str) -> dict[str, Any] | None:
    path = _path(root, name)
    return read_json(path) if path.exists() else None

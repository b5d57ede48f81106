"""The pretrained encoders that a model was trained with. They are not in its folder, so they are checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..extractors.frames.encoder import encoder_sha256, sentence_memory
from ..pretrained import Pretrained, Wanted, find_encoder
from ..text.encoder import SentenceEncoder
from ..text.protocol import Joined, Sentences, Standardised, TextModel
from ..text.table import WordTable


@dataclass(frozen=True)
class _WithoutPictures:
    """An image-text model in `vectors.sentences` did not make the features, so it cannot match them."""

    model: TextModel

    def read(self, texts: Sequence[str]) -> Sentences:
        return replace(self.model.read(texts), captions=None)


class Encoders:
    """`provenance` has a `source` and a `sha256` under "encoder" and "sentences". Each is opened when needed.

    `moved` is a copy of the image-text model or, if there is none, of the text-only one.
    """

    def __init__(
        self, provenance: Mapping[str, Any], store: Path, downloads: Path, moved: str | Path | None = None
    ) -> None:
        self._recorded = {key: provenance[key] for key in ("sentences", "encoder") if provenance.get(key)}
        self.store, self._downloads = store, downloads
        self._moved = dict.fromkeys(list(self._recorded)[-1:], moved)
        self.sees = "encoder" in self._recorded
        if moved and not self._recorded:
            raise UserError("This model was trained without an encoder. Leave out --encoder.")

    def _open(self, key: str) -> Pretrained:
        source, expected = self._recorded[key]["source"], self._recorded[key]["sha256"]
        name = self._moved.get(key) or source
        if Path(name).is_absolute() and not Path(name).exists():
            raise UserError(f"The encoder is not at {name}. Say where it is with --encoder.")
        fetched = Wanted(name, "", self._downloads).path
        encoder = find_encoder(fetched if fetched.exists() else name, text_only=True)
        if (found := encoder_sha256(encoder, self.store)) != expected:
            raise UserError(
                f"{name} is not the encoder that this model was trained with: its SHA-256 is {found}, not "
                f"{expected}. Give --encoder a copy of {source} as it was then."
            )
        return encoder

    @cached_property
    def _opened(self) -> dict[str, Pretrained]:
        return {key: self._open(key) for key in self._recorded}

    @cached_property
    def _readers(self) -> dict[str, SentenceEncoder]:
        return {
            key: SentenceEncoder(each, sentence_memory(each, self.store))
            for key, each in self._opened.items()
        }

    @property
    def of_pictures(self) -> Pretrained:
        return self._opened["encoder"]

    @property
    def tower(self) -> SentenceEncoder:
        return self._readers["encoder"]

    def text(self, words: WordTable) -> TextModel:
        """Return what reads the model's sentences. A model without word vectors has an empty table."""
        encoders = [Standardised(reader, words.spreads[key]) for key, reader in self._readers.items()]
        joined = Joined([*([words] if words.words else []), *encoders])
        return joined if self.sees else _WithoutPictures(joined)

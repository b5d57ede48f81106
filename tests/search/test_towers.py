"""Both towers against transformers' own model, for each family."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.extractors.frames.tower import CLIP_MEAN, CLIP_STD, ImageTower
from hvsarn.pipeline.pretrained import find_encoder
from hvsarn.pipeline.text.encoder import SentenceEncoder
from hvsarn.pipeline.text.tower import TextTower
from tests.encoders import LENGTH, SIDE, tiny_encoder

FRAMES = list(np.random.default_rng(0).integers(0, 256, (3, SIDE, SIDE, 3), dtype=np.uint8))


def unit(vectors):
    return torch.nn.functional.normalize(vectors).numpy()


@pytest.mark.parametrize("family", ["siglip", "siglip2", "clip"])
@torch.no_grad()
def test_the_towers_give_transformers_vectors(tmp_path, family):
    encoder = find_encoder(tiny_encoder(tmp_path, family))
    model = transformers.AutoModel.from_pretrained(tmp_path)
    ids = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("a red cat.").ids
    ids += [] if family == "clip" else [0] * (LENGTH - len(ids))
    if family == "siglip2":
        pixels = transformers.Siglip2ImageProcessor(max_num_patches=4)(FRAMES, return_tensors="pt")
    else:
        mean, std = (CLIP_MEAN, CLIP_STD) if family == "clip" else (0.5, 0.5)
        pixels = {
            "pixel_values": torch.tensor((np.stack(FRAMES) / 255 - mean) / std).permute(0, 3, 1, 2).float()
        }
    expected = model(input_ids=torch.tensor([ids]), **pixels)
    assert SentenceEncoder(encoder).vectors(["A  red cat"])[0] @ expected.text_embeds[0].numpy() > 0.9999
    exact, usual = (
        ImageTower(encoder, torch.device("cpu"), dtype)(FRAMES) for dtype in (torch.float32, None)
    )
    np.testing.assert_allclose(exact, expected.image_embeds, atol=1e-5)
    assert (exact * usual).sum(1).min() > 0.999


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_gives_the_cpus_vectors(encoder):
    on_cpu, on_gpu = (
        ImageTower(find_encoder(encoder), torch.device(name))(FRAMES) for name in ("cpu", "cuda")
    )
    assert (on_cpu * on_gpu).sum(1).min() > 0.999


@pytest.mark.parametrize("form", ["bfloat16", "pickle"])
def test_other_forms_of_the_weights_are_read(encoder, tmp_path, form):
    copy = shutil.copytree(encoder, tmp_path / "copy")
    weights = load_file(encoder / "model.safetensors")
    (copy / "model.safetensors").unlink()
    if form == "pickle":
        torch.save(weights, copy / "pytorch_model.bin")
    else:
        save_file({name: each.bfloat16() for name, each in weights.items()}, copy / "model.safetensors")
    original, other = (
        SentenceEncoder(find_encoder(folder)).vectors(["a cat"])[0] for folder in (encoder, copy)
    )
    assert original @ other > 0.999
    assert ImageTower(find_encoder(copy), torch.device("cpu"))(FRAMES).shape == (3, len(original))


@torch.no_grad()
def test_a_text_only_model_fits_the_same_protocol(tmp_path):
    folder = tiny_encoder(tmp_path, "bert")
    with pytest.raises(UserError, match="not an image-text encoder"):
        find_encoder(folder)
    sentence = SentenceEncoder(find_encoder(folder, text_only=True)).read(["a red cat"])
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode("a red cat.").ids
    states = transformers.AutoModel.from_pretrained(folder)(torch.tensor([ids])).last_hidden_state
    np.testing.assert_allclose(unit(torch.tensor(sentence.means())), unit(states.mean(1)), atol=1e-5)


def test_words_past_the_length_or_outside_the_vocabulary_are_named(encoder):
    read = SentenceEncoder(find_encoder(encoder)).read(["cat " * (LENGTH - 1) + "red dog", "a кот"])
    assert read.ignored == [("red", "dog"), ("кот",)]


def test_many_sentences_are_encoded_once(encoder, tmp_path, monkeypatch):
    first = SentenceEncoder(find_encoder(encoder), tmp_path).vectors(["a cat", "a dog"])
    monkeypatch.setattr(TextTower, "__call__", None)
    again = SentenceEncoder(find_encoder(encoder), tmp_path).vectors(["A dog.", "a cat"])
    np.testing.assert_array_equal(again, first[::-1])


def test_what_is_not_an_intact_encoder_is_refused(encoder, tmp_path):
    with pytest.raises(UserError, match="neither a folder nor a Hugging Face name"):
        find_encoder("siglip")
    with pytest.raises(UserError, match=r"has no config\.json"):
        find_encoder(tmp_path)
    copy = shutil.copytree(encoder, tmp_path / "copy")
    weights = load_file(encoder / "model.safetensors")
    save_file(
        {name: each for name, each in weights.items() if "head" not in name}, copy / "model.safetensors"
    )
    for tower in (TextTower, lambda found: ImageTower(found, torch.device("cpu"))):
        with pytest.raises(UserError, match="cut short or damaged"):
            tower(find_encoder(copy))
    (copy / "config.json").write_text(json.dumps({"model_type": "detr"}))
    with pytest.raises(UserError, match="of type 'detr', not an image-text encoder"):
        find_encoder(copy)

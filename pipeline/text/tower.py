"""The text tower of a SigLIP or CLIP model, in NumPy, with matrix products in bfloat16.

Importing PyTorch and transformers takes longer than all the rest of a search. The tests hold this
tower to transformers' own.
"""

import math
from collections.abc import Callable, Sequence
from pickle import UnpicklingError
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..bfloat16 import Matrix
from ..pretrained import PICKLE, Pretrained

Floats = NDArray[np.float32]

TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
# transformers leaves a setting out of config.json when it has these values.
_SIGLIP = {"num_attention_heads": 12, "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6}
_CLIP = {"num_attention_heads": 8, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}


def _gelu(x: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(x * ndtr(x))


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "gelu": _gelu,
    "gelu_pytorch_tanh": lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))),
    "quick_gelu": lambda x: 0.5 * x * (1 + np.tanh(0.851 * x)),
}


def _open_tensors(encoder: Pretrained) -> dict[str, Any]:
    """Return the text tower's tensors unread: slicing one reads that part."""
    tensors: dict[str, Any] = {}
    for path in encoder.weight_files:
        if path.name == PICKLE:
            import torch

            tensors |= torch.load(path, "cpu", weights_only=True)
            continue
        file = safe_open(path, "numpy")
        names = file.keys()
        if any(file.get_slice(name).get_dtype() == "BF16" for name in names):  # which NumPy lacks
            file = safe_open(path, "pt")
        tensors |= {name: file.get_slice(name) for name in names}
    return {name: tensor for name, tensor in tensors.items() if name.startswith(("text_", "logit_"))}


def _floats(tensor: Any) -> Floats:
    return np.asarray(tensor if isinstance(tensor, np.ndarray) else tensor.float().numpy(), np.float32)


class TextTower:
    """Token ids to vectors. The token table, half of SigLIP 2's file, stays on disk."""

    def __init__(self, encoder: Pretrained) -> None:
        self.causal = encoder.family == "clip"
        config = (_CLIP if self.causal else _SIGLIP) | encoder.config.get("text_config", {})
        config |= encoder.config.get("text_config_dict") or {}
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        try:
            self._activation = ACTIVATIONS[config["hidden_act"]]
            tensors = _open_tensors(encoder)
            del tensors[TOKEN_TABLE]
            self._tokens = _open_tensors(encoder)[
                TOKEN_TABLE
            ]  # anew, so that the pages read below are let go
            self._weights: dict[str, Floats] = {}
            self._matrices: dict[str, Matrix] = {}  # of the linear layers
            for name, tensor in tensors.items():
                name, values = name.removeprefix("text_model."), _floats(tensor[...])
                if values.ndim == 2 and not name.startswith("embeddings."):
                    self._matrices[name.removesuffix(".weight")] = Matrix(values)
                else:
                    self._weights[name] = values
            self._positions = self._weights["embeddings.position_embedding.weight"]
            self._head = "text_projection" if self.causal else "head"
            self.width = self._matrices[self._head].outputs
        except (KeyError, OSError, RuntimeError, SafetensorError, UnpicklingError) as error:
            raise encoder.damaged(error) from error
        self._layers = sum(name.endswith("layer_norm1.weight") for name in self._weights)
        self.length = len(self._positions)

    def cosine_at(self, logit: float) -> float:
        """Return the cosine to which a SigLIP model, by its own training, gives this logit."""
        scale, bias = (self._weights[f"logit_{name}"].item() for name in ("scale", "bias"))
        return (logit - bias) / math.exp(scale)

    def _linear(self, name: str, x: Floats) -> Floats:
        y = self._matrices[name](x)
        y += self._weights.get(f"{name}.bias", 0)
        return y

    def _norm(self, name: str, x: Floats) -> Floats:
        x = x - x.mean(-1, keepdims=True)
        x /= np.sqrt(np.mean(x * x, -1, keepdims=True) + self._epsilon)
        return x * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _attend(self, name: str, asking: Floats, x: Floats) -> Floats:
        """Return what the last positions, `asking`, gather from all of `x`."""
        queries, keys, values = (
            self._linear(f"{name}.{kind}_proj", rows).reshape(len(rows), self._heads, -1).swapaxes(0, 1)
            for kind, rows in zip("qkv", (asking, x, x), strict=True)
        )  # [heads, N, D / heads]
        logits = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[-1])
        if self.causal:
            logits = np.where(np.tri(len(x), dtype=bool)[-len(asking) :], logits, -np.inf)
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        mixed = np.asarray(weights @ values / weights.sum(-1, keepdims=True), np.float32)
        return self._linear(f"{name}.out_proj", mixed.swapaxes(0, 1).reshape(asking.shape))

    def __call__(self, ids: Sequence[int]) -> Floats:
        """Return a sentence's vector, which is that of its last position."""
        x = np.concatenate([_floats(self._tokens[token : token + 1]) for token in ids])
        x += self._positions[: len(ids)]
        for number in range(self._layers):
            layer, kept = f"encoder.layers.{number}", 1 if number == self._layers - 1 else len(x)
            normed = self._norm(f"{layer}.layer_norm1", x)
            x = x[-kept:] + self._attend(f"{layer}.self_attn", normed[-kept:], normed)
            hidden = self._linear(f"{layer}.mlp.fc1", self._norm(f"{layer}.layer_norm2", x))
            x += self._linear(f"{layer}.mlp.fc2", self._activation(hidden))
        return self._linear(self._head, self._norm("final_layer_norm", x)).ravel()

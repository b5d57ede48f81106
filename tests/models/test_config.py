import pytest

from hvsarn.models.config import ModelConfig


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("width", 0),
        ("width", 65),
        ("steps", 0),
        ("dropout", 1.0),
        ("dropout", float("nan")),
        ("levels", "both"),
        ("memories", "all"),
        ("reasoning", "GCN"),
        ("anchor_widths", ()),
        ("anchor_widths", (4, 0)),
        ("target_floor", 30),
        ("regression_weight", 0),
    ],
)
def test_a_bad_value_is_named(key, value):
    with pytest.raises(ValueError, match=f"model.{key} should be"):
        ModelConfig(**{key: value})

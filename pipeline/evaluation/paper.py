"""The figures that Liu and Zhou report for HVSARN. They are the authors' claims, not measurements of ours."""

CAVEAT = (
    "The paper's figures are its authors' claims, and their setup differs from this one: the paper does not "
    "give its frame count, model size, training recipe or TACoS label set, and the code that it follows "
    "scores on a grid of steps rather than in seconds."
)

TABLE_1 = {
    "activitynet": {"R1@0.5": 55.76, "R1@0.7": 34.29, "R5@0.5": 87.62, "R5@0.7": 70.31},
    "tacos": {"R1@0.3": 51.85, "R1@0.5": 41.04, "R5@0.3": 69.41, "R5@0.5": 57.93},
    "charades": {"R1@0.5": 69.62, "R1@0.7": 47.99, "R5@0.5": 97.35, "R5@0.7": 76.40},
}

_COLUMNS = (("tacos", "R1@0.5"), ("tacos", "R5@0.5"), ("charades", "R1@0.7"), ("charades", "R5@0.7"))
_TABLE_2 = {
    "Object-level only": (38.73, 54.61, 45.02, 73.36),
    "Frame-level only": (34.48, 50.19, 41.17, 68.54),
    "Two stream": (39.77, 56.08, 45.92, 75.19),
    "w/o visual": (35.78, 52.25, 42.10, 69.14),
    "w/o semantic": (38.82, 55.17, 45.91, 73.59),
    "w/o visual+semantic": (32.69, 48.33, 40.06, 66.47),
    "GCN": (39.24, 55.57, 46.18, 73.86),
    "GCN (fusion)": (40.63, 56.90, 47.15, 75.52),
    "Self-attention": (39.88, 56.04, 46.79, 74.31),
    "Memory network": (38.16, 54.53, 45.27, 72.95),
    "Full model": (41.04, 57.93, 47.99, 76.40),
}


def table_2(dataset_name: str, row: str) -> dict[str, float]:
    """Return a row's figures by metric: none for a dataset or a row that the table lacks."""
    cells = zip(_COLUMNS, _TABLE_2.get(row, ()), strict=False)
    return {metric: figure for (dataset, metric), figure in cells if dataset == dataset_name}

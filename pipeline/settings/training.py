"""The `training` section of the settings."""

from hvsarn.pipeline.settings.base import Count, Section


class TrainingSettings(Section):
    epochs: Count = 60
    seed: int = 0

"""Annotations in every known layout, their splits, and the videos that they name."""

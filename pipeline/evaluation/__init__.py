"""Scores for ranked moments, and the baselines and intervals that say what a score is worth."""

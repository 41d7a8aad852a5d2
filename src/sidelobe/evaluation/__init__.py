"""Scores in, numbers out: error rates, thresholds, intervals and score files."""

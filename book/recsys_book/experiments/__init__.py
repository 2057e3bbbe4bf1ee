"""Experiments, their records, and the runner that turns one into the other."""

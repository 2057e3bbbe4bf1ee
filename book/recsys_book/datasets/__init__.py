"""The named data sets and the simulator: where their rows come from, and how they are split."""

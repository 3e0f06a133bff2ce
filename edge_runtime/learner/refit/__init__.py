"""The slow back end: a low-priority process finds a better head, and the learner swaps it in."""

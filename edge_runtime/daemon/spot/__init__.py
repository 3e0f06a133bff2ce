"""One watched place: its decisions, its recent frames, and the ways to decide."""

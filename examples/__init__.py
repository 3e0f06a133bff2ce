"""Worked examples of `Adjustment`. Run one with `python -m examples.NAME [PLOT.png]`."""

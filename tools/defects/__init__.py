"""Measures the close look on public sets of good and defective parts, beside anomalib."""

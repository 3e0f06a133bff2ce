"""Speed and accuracy beside the alternatives, as ratios from one run."""

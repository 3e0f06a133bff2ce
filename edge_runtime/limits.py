"""How large a state may grow. Each limit is far above what users bring, and is refused before any work."""

MAX_CLASSES = 5_000
MAX_EXAMPLES = 2_000_000
MAX_DEVICES = 1_000

SAMPLE = 512
"""So many examples calibrate a head, however many it has."""

"""How large a state may grow. Each limit is far above what users bring, and is refused before any work."""

MAX_CLASSES = 5_000
MAX_EXAMPLES = 2_000_000
MAX_DEVICES = 1_000
MAX_SPOTS = 32
MAX_CAMERAS = 16

SAMPLE = 512
"""So many examples calibrate a head, however many it has."""

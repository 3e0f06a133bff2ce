"""How large a state may grow. Each limit is far above what users bring, and is refused before any work."""

MAX_CLASSES = 5_000
MAX_EXAMPLES = 2_000_000
MAX_DEVICES = 1_000
MAX_SPOTS = 32
MAX_CAMERAS = 16

SAMPLE = 512
"""So many examples calibrate a head, however many it has."""

CLOSE_SAMPLE = 64
"""So many of a class's examples set the threshold of its close look."""

STRICTNESS, LEAST_STRICTNESS, MOST_STRICTNESS = 3.0, 0.1, 50.0
"""The percentage of normal pictures that may be called unknown: by default, and the range that can be set."""

MAX_DETAIL_PIXELS = 896 * 896
MAX_MARKS = 2_000

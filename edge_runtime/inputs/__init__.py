"""Pictures and cameras: from files and streams to the pixels that a network sees."""

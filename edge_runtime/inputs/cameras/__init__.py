"""Sources of frames: cameras, streams and files."""

from edge_runtime.inputs.cameras.capture import Capture
from edge_runtime.inputs.cameras.choose import choose_source, choose_source_later
from edge_runtime.inputs.cameras.source import CameraOptions, Frame, Source

__all__ = ["CameraOptions", "Capture", "Frame", "Source", "choose_source", "choose_source_later"]

"""The HTTP API and the page."""

from edge_runtime.daemon.web.server import WebServer

__all__ = ["WebServer"]

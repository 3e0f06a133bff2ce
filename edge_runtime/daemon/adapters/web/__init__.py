"""The HTTP API and the page."""

from edge_runtime.daemon.adapters.web.server import WebServer

__all__ = ["WebServer"]

"""Buttons, lights and outputs: the wire protocol and the links that carry it."""

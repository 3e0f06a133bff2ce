"""Buttons, lights and outputs: the wire protocol, and the panels on a serial port or on GPIO."""

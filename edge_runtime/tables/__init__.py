"""Fits the columns of a table as its rows arrive."""

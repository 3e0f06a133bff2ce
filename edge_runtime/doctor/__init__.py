"""Tests each part of an installation, and says how to fix what fails."""

from edge_runtime.doctor.checks import examine
from edge_runtime.doctor.finding import Finding, Person
from edge_runtime.doctor.report import write_up

__all__ = ["Finding", "Person", "examine", "write_up"]

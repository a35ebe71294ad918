"""Crewroom beside what one would pick instead. docs/benchmarks.md has the method."""

CLIENTS = 16
MEMBERS = 20

"""Measures a real `crewroom serve` on loopback. Run it with make bench."""

"""Lets `python -m crewroom` stand in for the installed command."""

from crewroom.cli.main import main

main()

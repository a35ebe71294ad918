"""One file for each scenario, found by its name.

It defines `async def measure(server)`, which is given a new, running server and yields figures.
"""

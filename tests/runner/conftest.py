import os

import pytest


@pytest.fixture
def operator(machine, monkeypatch):
    """This process as the machine's user, for a runner that runs inside it."""
    for name in set(os.environ) - {"CI", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    return machine.folder

"""The chat systems that an agent can visit. Each is a package here that defines `ADAPTER`."""

import importlib
from typing import TYPE_CHECKING

from crewroom.kernel.errors import Invalid

if TYPE_CHECKING:
    from crewroom.substrates.visiting.adapter import Adapter

NAMES = ("zulip", "matrix")


def load_adapter(name: str) -> "Adapter":
    """One that needs a library of its own has an extra of the same name."""
    try:
        adapter: Adapter = importlib.import_module(f"{__name__}.{name}").ADAPTER
    except ModuleNotFoundError:
        raise Invalid(
            f'{name.title()} needs its library. In the checkout, run: pip install ".[{name}]"'
        ) from None
    return adapter

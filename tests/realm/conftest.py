import contextlib

import pytest

from tests.realms import Realm


@pytest.fixture
def elsewhere(request, tmp_path):
    """Makes an unstarted realm with a new home, on a database that has no schema yet."""
    with contextlib.ExitStack() as stack:

        def elsewhere(kind="sqlite", name="new", **more):
            url = ""
            if kind == "postgresql":
                cluster = request.getfixturevalue("cluster")
                url = cluster.url(stack.enter_context(cluster.database()))
            return Realm(tmp_path / name, url, **more)

        yield elsewhere

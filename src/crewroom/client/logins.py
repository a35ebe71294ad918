"""Which realm a person's terminal talks to, and the token that it has there."""

import json
import os
from pathlib import Path

from crewroom.client.transport import Transport, clean_url
from crewroom.kernel import address, home
from crewroom.kernel.errors import Refusal, Unauthenticated


def login_file() -> Path:
    from platformdirs import user_config_path  # not needed when the environment says it all

    return user_config_path("crewroom") / "login.json"


def saved_login() -> Transport | None:
    try:
        saved = json.loads(login_file().read_bytes())
        return Transport(saved["url"], saved["token"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def save_login(transport: Transport) -> None:
    home.write_private(login_file(), json.dumps({"url": transport.url, "token": transport.token}))


def realm_url() -> str:
    """CREWROOM_URL; or the server of a named home; or the saved login's; or the default home's."""
    if named := os.environ.get("CREWROOM_URL", "").strip():
        return clean_url(named)
    local = home.read_whereabouts(home.find_home()).get("url", address.DEFAULT_URL)
    saved = None if os.environ.get("CREWROOM_HOME") else saved_login()
    return saved.url if saved else local


def local_login(url: str) -> Transport | None:
    """Log in with no step, if `url` is the server of a home that this user can read."""
    noted = home.read_whereabouts(home.find_home())
    # The proof goes only to the address that the server itself noted beside it.
    if url.replace("//localhost:", f"//{address.LOOPBACK}:") != noted.get("url"):
        return None
    issued = Transport(noted["url"]).call("login.local", {"proof": noted["proof"]})
    return Transport(url, issued["token"])


def person_transport() -> Transport:
    """The person's own way in. A saved token is sent only to the realm that issued it."""
    url, saved = realm_url(), saved_login()
    refusal: Refusal = Unauthenticated(f"You are not logged in to {url}. Run: crewroom login")
    if saved and saved.url == url:
        return saved
    if fresh := local_login(url):
        if saved is None:
            save_login(fresh)
        return fresh
    raise refusal

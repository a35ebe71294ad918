import pytest

from crewroom.kernel.vault import new_vault_key
from crewroom.realm.settings import load_settings
from tests.realms import Realm, refused


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in ("PORT", "DATABASE", "WRITE_RATE"):
        monkeypatch.setenv(f"CREWROOM_{name}", "")


def test_options_beat_the_environment_which_beats_the_file(home, monkeypatch):
    (home / "crewroom.toml").write_bytes(b"\xef\xbb\xbfport = 1\r\nwrite_rate = 7\r\n")
    assert (load_settings(home).port, load_settings(home).write_rate) == (1, 7)
    monkeypatch.setenv("CREWROOM_PORT", "2")
    assert (load_settings(home, port=None).port, load_settings(home, port=3).port) == (2, 3)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("prot = 1", "no setting 'prot'"),
        ('[connectors.x]\nkind = "HTTP"\nulr = "http://a"', "no setting 'connectors.x.ulr'"),
        ('[connectors.x]\nkind = "http"\nurl = "http://a/${UNSET_X}"', "UNSET_X is not set"),
        ('[[policy]]\neffect = "permit"', "policy.0.effect is wrong"),
        ("port = ", "line 1"),
        ('port = "many"', "port is wrong"),
        ('public_url = "crew.example.org"', "scheme and a host"),
    ],
)
def test_a_mistake_in_the_settings_is_named(home, text, saying):
    (home / "crewroom.toml").write_text(text + "\n")
    with refused(422, saying):
        load_settings(home)


def test_a_realm_opens_only_with_its_own_vault_key(realm):
    realm.stop()
    path = realm.home / "vault.key"
    key = path.read_text()
    path.unlink()
    with refused(409, "vault key is missing"):
        realm.start()
    assert not path.exists()
    realm.settings.vault_key = new_vault_key()
    with refused(409, "not the one"):
        realm.start()
    realm.settings.vault_key = key
    realm.start()


@pytest.mark.parametrize(
    ("database", "status"), [("mysql://x", 422), ("postgresql://me:hunter2@/x?host=/none", 503)]
)
def test_a_database_that_cannot_be_used_gets_a_message_without_its_password(home, database, status):
    with refused(status, "database") as caught:
        Realm(home, database).start()
    assert "hunter2" not in caught.value.message

"""Signed requests, made with the RFC 9421 library and not with Crewroom's own signer."""

import asyncio
import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, algorithms

from crewroom.client import transport
from crewroom.client.signatures import signature_headers
from crewroom.kernel.ed25519_keys import KeyPair, decode_base64url
from crewroom.kernel.signature_base import content_digest
from crewroom.members import signature_nonces
from crewroom.runner.api_client import open_http_client
from crewroom.server.signatures import foreign_forms
from tests.raw_http import error_of, request
from tests.realms import Realm, refused, together

POST, HELLO = "/api/v1/message.post", b'{"channel": "general", "text": "Hello"}'


class Signer:
    def __init__(self, owner):
        self.realm, self.key = owner.realm, KeyPair()
        self.token = owner("credential.create", public_key=self.key.public)["token"]

    def resolve_private_key(self, _):
        return Ed25519PrivateKey.from_private_bytes(decode_base64url(self.key.private))

    def headers(self, method="POST", path=POST, body=HELLO, origin=None, **options):
        message = httpx2.Request(method, (origin or self.realm.url) + path)
        signer = HTTPMessageSigner(signature_algorithm=algorithms.ED25519, key_resolver=self)
        options = {"covered_component_ids": ("@method", "@target-uri")} | options
        signer.sign(message, key_id="mine", nonce=os.urandom(8).hex(), body=body, **options)
        return {name: value for name, value in message.headers.items() if name != "content-length"}

    def send(self, headers, path=POST, body=HELLO, to=None):
        response = request(to or self.realm, "POST", path, body, self.token, **headers)
        return "ok" if response.status == 200 else (response.status, error_of(response)["code"])


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def test_a_signature_holds_for_one_method_target_body_key_and_time(ada):
    signer = Signer(ada)
    good, other = signer.headers(), HELLO.replace(b"Hello", b"Other")
    wrong = [
        signer.send(signer.headers("PUT")),
        signer.send(signer.headers(path="/api/v1/message.edit")),
        signer.send(signer.headers(origin="http://localhost:1") | {"host": good["host"]}),
        signer.send(good, path=f"{POST}?more"),
        signer.send(good, body=other),
        signer.send(good, body=b""),
        signer.send(
            good | {"content-digest": signer.headers(body=other)["content-digest"]}, body=other
        ),
        signer.send(signer.headers(body=None)),
        signer.send(signer.headers(covered_component_ids=["@method"])),
        signer.send(signer.headers(covered_component_ids=["@target-uri"])),
        signer.send(Signer(ada).headers()),
        signer.send(good | {"signature": "pyhms=:AAAA:"}),
        signer.send(good | {"signature-input": "(((é"}),
        signer.send({"signature": good["signature"]}),
    ]
    assert wrong == [(401, "bad_signature")] * len(wrong)
    stale = [
        signer.headers(created=ago(301)),
        signer.headers(created=ago(301), expires=ago(-3600)),
        signer.headers(created=ago(20), expires=ago(10)),
        signer.headers(created=ago(-120)),
    ]
    assert {signer.send(headers) for headers in stale} == {(401, "stale_signature")}
    assert signer.send({}) == signer.send({}, path="/mcp") == (401, "unsigned")
    assert ada.texts() == []

    assert signer.send(good) == signer.send(signer.headers(created=ago(240))) == "ok"
    assert ada.texts() == ["Hello", "Hello"]


def test_a_signature_works_once_even_in_a_race_or_after_a_restart(realm, ada, monkeypatch):
    signer = Signer(ada)
    headers = signer.headers()
    outcomes = together(*[lambda: signer.send(headers)] * 6)
    assert sorted(outcomes, key=str) == [(401, "replayed")] * 5 + ["ok"]
    realm.run_periodic_tasks()
    realm.reconfigure()
    assert signer.send(headers) == (401, "replayed")
    assert ada.texts() == ["Hello"]

    monkeypatch.setattr(signature_nonces, "time", SimpleNamespace(time=lambda: time.time() + 601))
    realm.run_periodic_tasks()
    assert realm.rows("nonces") == []


def test_two_postgres_servers_behind_one_address_take_a_signature_once(
    home, tmp_path, cluster, postgres_template
):
    origin = "https://crew.example.org"
    with (
        cluster.database(postgres_template) as name,
        Realm(home, cluster.url(name), public_url=origin) as first,
    ):
        (tmp_path / "second").mkdir()
        shutil.copy(home / "vault.key", tmp_path / "second")
        with Realm(tmp_path / "second", cluster.url(name), public_url=origin) as second:
            signer = Signer(first.person("ada", "owner"))
            headers = signer.headers(origin=origin)
            assert signer.send(headers, to=second) == "ok"
            assert signer.send(headers, to=first) == (401, "replayed")
            assert second.agent("claude").with_signing_key().texts() == ["Hello"]
        assert not (tmp_path / "second" / "root.key").exists()


def test_the_event_stream_is_signed_too(sqlite_realm):
    signer = Signer(sqlite_realm.person("ada", "owner"))
    url, bearer = f"{sqlite_realm.url}/api/v1/events", {"Authorization": f"Bearer {signer.token}"}
    signed = bearer | signer.headers("GET", "/api/v1/events", None)
    statuses = []
    for headers in (bearer, signed, signed):
        with httpx2.stream("GET", url, headers=headers, trust_env=False) as response:
            statuses.append(response.status_code)
    assert statuses == [401, 200, 401]


@pytest.mark.parametrize("error", [-3600, 3600])
def test_a_client_with_a_wrong_clock_signs_by_the_realms_clock(sqlite_realm, monkeypatch, error):
    claude = sqlite_realm.agent("claude").with_signing_key()
    monkeypatch.setattr(transport, "time", SimpleNamespace(time=lambda: time.time() + error))
    assert claude.post("Hello")["author"] == "claude"


def test_a_signing_token_that_is_misused_says_what_is_wrong(sqlite_realm):
    ada = sqlite_realm.person("ada", "owner")
    token = ada.with_signing_key().token
    with refused(422, "cut or damaged"):
        sqlite_realm.caller(token[:-5])("member.me")
    response = request(sqlite_realm, "POST", "/api/v1/member.me", b"{}", token)
    assert "must not be sent" in json.loads(response.body)["error"]["message"]
    with refused(422, "32 bytes of an Ed25519 public key"):
        ada("credential.create", public_key="ssh-ed25519 AAAA")


def test_a_separate_runner_signs_even_with_a_wrong_clock(home, machine, monkeypatch):
    async def take(token):
        async with open_http_client(realm.url, token) as call:
            with refused(503, "Check your clock"):  # a runner tries again after such a refusal
                await call("runner.take", {"confined": True}, None)
            return await call("runner.take", {"confined": True}, None)

    (home / "crewroom.toml").write_text('[profiles.far]\ncommand = ["agent"]\nremote = true\n')
    with Realm(home) as realm:
        realm.person("ada", "owner")
        issuing = ("admin", "runner-token", "box", "far", "--person", "ada", "--home", home)
        token = machine.run(*issuing).stdout.strip()
        with refused(401, code="unsigned"):
            realm.caller(token.partition(".")[0])("runner.take", confined=True)
        monkeypatch.setattr(transport, "time", SimpleNamespace(time=lambda: time.time() - 3600))
        assert asyncio.run(take(token)) == {"job": None}


def own_headers(signer, path=POST, body=HELLO, age=0):
    """Sign as Crewroom's own clients do, which the server verifies without the library."""
    url = signer.realm.url + path
    return signature_headers(signer.key.private, "POST", url, body, time.time() - age)


def test_the_own_form_holds_for_one_target_body_key_and_time(sqlite_realm):
    ada = sqlite_realm.person("ada", "owner")
    signer = Signer(ada)
    good, other = own_headers(signer), HELLO.replace(b"Hello", b"Other")
    later = good["Signature-Input"].replace("created=", "created=1")
    wrong = [
        signer.send(own_headers(signer, path="/api/v1/message.edit")),
        signer.send(good, path=f"{POST}?more"),
        signer.send(good, body=other),
        signer.send(good, body=b""),
        signer.send(good | {"Content-Digest": content_digest(other)}, body=other),
        signer.send(good | {"Signature-Input": later}),
        signer.send(own_headers(Signer(ada))),
    ]
    assert wrong == [(401, "bad_signature")] * len(wrong)
    stale = {signer.send(own_headers(signer, age=age)) for age in (301, -120)}
    assert stale == {(401, "stale_signature")}
    assert ada.texts() == []


def test_the_own_form_needs_no_library(sqlite_realm, monkeypatch):
    signer = Signer(sqlite_realm.person("ada", "owner"))
    monkeypatch.delattr(foreign_forms, "verify_signature")
    assert signer.send(own_headers(signer)) == "ok"


def test_a_signature_cannot_be_used_again_under_another_label(sqlite_realm):
    signer = Signer(sqlite_realm.person("ada", "owner"))

    def relabelled(headers):
        return {name: value.replace("crewroom=", "other=") for name, value in headers.items()}

    first, second = own_headers(signer), own_headers(signer)
    assert signer.send(first) == signer.send(relabelled(second)) == "ok"
    assert signer.send(relabelled(first)) == signer.send(second) == (401, "replayed")


def test_a_refused_request_uses_up_its_signature(sqlite_realm):
    ada = sqlite_realm.person("ada", "owner")
    signer, body = Signer(ada), HELLO.replace(b"general", b"later")
    headers = own_headers(signer, body=body)
    assert signer.send(headers, body=body) == (404, "not_found")
    ada("channel.create", name="later")
    assert signer.send(headers, body=body) == (401, "replayed")


def test_a_body_may_have_a_sha_512_digest(sqlite_realm, monkeypatch):
    signer = Signer(sqlite_realm.person("ada", "owner"))
    monkeypatch.setattr(HTTPMessageSigner.content_digest_class, "algorithm", "sha-512")
    headers = signer.headers()
    assert headers["content-digest"].startswith("sha-512=")
    assert signer.send(headers, body=HELLO + b" ") == (401, "bad_signature")
    assert signer.send(headers) == "ok"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (POST, HELLO),
        ("/api/v1/member.me", b"{}"),
        ("/api/v1/tools", b"{}"),
        ("/api/v1/tools", b'{"name": "read", "arguments": {"channel": "general"}}'),
    ],
)
def test_a_revoked_token_is_refused_at_once_and_then_stores_no_nonce(sqlite_realm, path, body):
    ada = sqlite_realm.person("ada", "owner")
    signer = Signer(ada)

    def send():
        headers = signer.headers(path=path, body=body)
        return request(sqlite_realm, "POST", path, body, signer.token, **headers).status

    assert send() == 200
    ada("credential.revoke", credential=max(each["id"] for each in ada.items("credential.list")))
    assert send() == 401
    stored = sqlite_realm.rows("nonces")
    assert (send(), sqlite_realm.rows("nonces")) == (401, stored)

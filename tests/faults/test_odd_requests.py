"""Odd paths, headers and bodies, for all that a server takes beside an operation's fields."""

import contextlib
import http.client
import json
import socket

import pytest

from tests.faults.test_odd_fields import BY_TYPE, NUMBERS, TEXTS, oddities

ODD = ["", "%00", "%ff", "%ed%a0%80", "%0d%0a", "..%2f..", "%C2%B2", "[", "9" * 5000, "a@%00"]
PLACES = ["/", "/api/v1/", "/api/v1/member.me@", "/static/", "/public/", "/hooks/"]
PLACES += ["/public/porch/?cursor=", "/public.md?cursor="]
VALUES = ["", "\xb2", "\xff\xfe", "-1", "9" * 5000, "[", '"', "a=:!:", "sig=()", "127.0.0.1:\xb2"]
VALUES += ["Bearer \xff", "bytes=9-1", "http://["]
COVERED = 'sig=("@method" "@target-uri" "content-digest");keyid="k"'
VALUES += [f"{COVERED};{it}" for it in ('created="x"', "created=1.5", "expires=?1", "alg=1")]
VALUES += ['sig=("@nothing");keyid="k"', "sig=1", 'sig=("@query-param";name=1);keyid=1', "sig=(1)"]
HEADERS = """
    Host Origin Authorization Idempotency-Key Last-Event-ID Content-Type Accept Range
    Signature Signature-Input Content-Digest If-Modified-Since MCP-Protocol-Version
""".split()  # noqa: SIM905
BODIES = [b"\xff", b"[", b"[]", b"null", b"{" * 9999, b"payload=%ff", b"payload=[", b"9" * 5000]
BODIES += [
    b'{"text": %s}' % it for it in (b"[1]", b"1e999", b'"\\ud800"', b'"\\u0000"', b"9" * 5000)
]
BODIES += [b'{"jsonrpc": "2.0", "id": "\\ud800", "method": "ping"}']
FEWER = BY_TYPE | {"integer": NUMBERS[3:6], "string": TEXTS[1:5]}


def send(realm, method, path, token, body=b"{}", headers=None):
    """Byte for byte, which no client library would. The answer's body, unless it is a stream."""
    usual = {"Host": "127.0.0.1", "Authorization": f"Bearer {token}", "Content-Length": len(body)}
    usual |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    lines = [f"{name}: {value}" for name, value in (usual | (headers or {})).items()]
    with socket.create_connection(("127.0.0.1", realm.settings.port), 60) as wire:
        wire.sendall("\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode("latin-1"))
        with contextlib.suppress(ConnectionError):
            wire.sendall(body)
        with http.client.HTTPResponse(wire) as answer:
            answer.begin()
            return answer.status, b"" if path.endswith("/events") else answer.read()


@pytest.fixture
def ada(lite):
    """Her realm has no connector, profile or webhook origin, so nothing can leave it."""
    return lite.person("ada", "owner")


def test_no_odd_path_header_or_body_is_a_fault(lite, ada):
    ada("channel.create", name="porch", visibility="public")
    hook = (
        "/hooks/" + ada("webhook.add_incoming", channel="porch", handle="ci")["url"].split("/")[-1]
    )
    twin = lite.agent("claude").signing().token.partition(".")[0]
    signed = {"Signature": "sig=:AAAA:", "Signature-Input": COVERED, "Content-Digest": "sha-256=::"}
    posted = ["/api/v1/presence.set", "/mcp", hook]
    routes = [("POST", path) for path in posted]
    routes += [("GET", path) for path in ("/api/v1/events", "/", "/static/app.js")]

    requests = [
        (method, place + odd, ada.token)
        for place in [*PLACES, f"{hook}?topic="]
        for odd in ODD
        for method in ("GET", "POST")
    ]
    requests += [("POST", path, ada.token, body) for path in posted for body in BODIES]
    for odd in ({name: value} for name in HEADERS for value in VALUES):
        if odd.keys() & signed.keys():
            requests.append(("POST", "/api/v1/member.me", twin, b"{}", signed | odd))
        else:
            requests += [(*route, ada.token, b'{"text": "a"}', odd) for route in routes]
    faults = [f"{it[:2]!a:.80} {it[3:]!a:.200}" for it in requests if send(lite, *it)[0] >= 500]
    assert not faults, "\n".join(faults)


def test_no_odd_argument_to_an_agents_tool_is_a_fault(lite, ada, capsys):
    token = lite.agent("claude").token
    message = ada.post("@claude hello")["id"]
    real = {"channel": "general", "text": "Hello", "message": message, "work": ada.task()}

    def ask(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        status, answer = send(lite, "POST", "/mcp", token, body.encode())
        return json.loads(answer) | {"status": status}

    faults = []
    for tool in ask("tools/list")["result"]["tools"]:
        schema = tool["inputSchema"]
        schema["properties"].pop("wait", None)
        given = {name: it for name, it in real.items() if name in schema["properties"]}
        for odd in oddities(schema, given, schema.get("$defs", {}), FEWER):
            answer = ask("tools/call", name=tool["name"], arguments=odd)
            if "result" not in answer and answer["status"] != 400:
                faults.append(f"{tool['name']} {odd!a:.200}: {answer}")
    assert not faults, "\n".join(faults)
    assert "Traceback" not in capsys.readouterr().out

"""A program of its own that stands between Codex's ACP adapter and Codex, to make Codex ask.

In each of the adapter's modes, the model decides whether a command needs approval. Codex itself
has a policy that asks for all, which only its app-server protocol can select.
"""

import json
import os
import subprocess
import sys

_TURNS = ("thread/start", "thread/resume", "thread/fork", "turn/start")


def _asking(line: bytes, confined: bool) -> bytes:
    message = json.loads(line)
    if message.get("method") not in _TURNS:
        return line
    message["params"] |= {"approvalPolicy": "untrusted", "approvalsReviewer": "user"}
    if confined and "sandboxPolicy" in message["params"]:  # its own cannot start inside ours
        message["params"]["sandboxPolicy"] = {"type": "externalSandbox", "networkAccess": "enabled"}
    return json.dumps(message).encode() + b"\n"


def relay(confined: bool, command: list[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE) as codex:
        assert codex.stdin
        os.close(sys.stdout.fileno())  # so that the adapter notices if Codex exits
        for line in filter(bytes.strip, sys.stdin.buffer):
            codex.stdin.write(_asking(line, confined))
            codex.stdin.flush()
    return codex.returncode


if __name__ == "__main__":
    os._exit(relay(sys.argv[1] == "confined", sys.argv[2:]))

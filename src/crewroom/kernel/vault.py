"""Secrets at rest: tokens are stored as digests, and what must be read again is sealed."""

import base64
import hashlib
import hmac
import secrets

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from crewroom.kernel.errors import Invalid

_NONCE = 12


def new_secret(prefix: str) -> str:
    """The prefix tells people, and secret scanners, what they are looking at."""
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_vault_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


class Vault:
    def __init__(self, key: str) -> None:
        try:
            self._key = base64.urlsafe_b64decode(key.strip().rstrip("=") + "==")
        except ValueError:
            self._key = b""
        if len(self._key) != 32:
            raise Invalid(
                "The vault key must be 32 bytes in base64. "
                "Check CREWROOM_VAULT_KEY, or vault.key in the home."
            )
        self._cipher = AESGCM(self.derive("sealing", b""))

    def derive(self, purpose: str, material: bytes) -> bytes:
        return hmac.digest(self._key, purpose.encode() + b"\0" + material, "sha256")

    def seal(self, plain: bytes, bound_to: bytes) -> bytes:
        nonce = secrets.token_bytes(_NONCE)
        return nonce + self._cipher.encrypt(nonce, plain, bound_to)

    def unseal(self, sealed: bytes, bound_to: bytes) -> bytes:
        return self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], bound_to)

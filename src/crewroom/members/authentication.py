"""Turns a token into the caller that it stands for."""

import hmac
from functools import lru_cache

from sqlalchemy import select

from crewroom.kernel.errors import Unauthenticated
from crewroom.kernel.vault import digest
from crewroom.members.models import CredentialKind, MemberState
from crewroom.members.tables import credentials, members
from crewroom.operations.actor import Actor, Kind, Role, RunnerScope, RunScope
from crewroom.operations.context import Context
from crewroom.store.statement import Row, Statement, param

TAKEN_OVER = "taken_over"

_AGAIN = "Sign in again: crewroom login for a person, crewroom connect for an agent."

_HOLDERS = select(
    credentials.c.id,
    credentials.c.kind,
    credentials.c.ceiling,
    credentials.c.expires_at,
    credentials.c.ended,
    credentials.c.bounds,
    credentials.c.member_id,
    members.c.handle,
    members.c.kind.label("member_kind"),
    members.c.role,
    members.c.state,
    members.c.person_id,
).join(members, members.c.id == credentials.c.member_id)
_BY_DIGEST = Statement(_HOLDERS.where(credentials.c.digest == param("digest")))
_BY_ID = Statement(_HOLDERS.where(credentials.c.id == param("id")))


def authenticate(ctx: Context, token: str | None) -> Actor:
    if not token:
        raise Unauthenticated(
            "This needs a credential. Send Authorization: Bearer TOKEN; crewroom login gets one."
        )
    if hmac.compare_digest(token.encode(errors="replace"), ctx.realm.runner_token.encode()):
        return Actor(ceiling=None, runner=RunnerScope("built-in", None))
    return _actor(ctx, ctx.db.first(_BY_DIGEST, digest=digest(token)))


def holder_of(ctx: Context, credential_id: int) -> Actor:
    return _actor(ctx, ctx.db.first(_BY_ID, id=credential_id))


def _actor(ctx: Context, held: Row | None) -> Actor:
    if held is None:
        raise Unauthenticated(f"This realm does not know that token. {_AGAIN}")
    if held.state == MemberState.DEACTIVATED:
        raise Unauthenticated(
            f"@{held.handle} is deactivated. Ask an admin to reactivate it.", code="deactivated"
        )
    if held.state == MemberState.RETIRED:
        raise Unauthenticated(f"@{held.handle} was retired. Connect again.", code="retired")
    if held.ended == TAKEN_OVER:
        raise Unauthenticated(
            f"Another client has taken over @{held.handle}. Restart this one to get a name again.",
            code=TAKEN_OVER,
        )
    if held.ended or (held.expires_at and held.expires_at <= ctx.now):
        why = held.ended or "expired"
        raise Unauthenticated(f"This credential is {why}. {_AGAIN}", code=why)
    ceiling = None if held.ceiling is None else _ceiling(held.ceiling)
    if held.kind == CredentialKind.KEY:
        return Actor(person_id=held.member_id, credential_id=held.id, ceiling=ceiling)
    if held.kind == CredentialKind.RUNNER:
        runner = RunnerScope(held.bounds["name"], tuple(held.bounds["profiles"]))
        return Actor(
            person_id=held.member_id, credential_id=held.id, ceiling=ceiling, runner=runner
        )
    if held.kind == CredentialKind.RUN:
        person_id, run = held.bounds["person"], RunScope(*held.bounds["run"])
        return Actor(
            held.member_id, held.handle, Kind.AGENT, Role.MEMBER, person_id, held.id, ceiling, run
        )
    kind = Kind(held.member_kind)
    person_id = held.member_id if kind is Kind.PERSON else held.person_id
    return Actor(held.member_id, held.handle, kind, Role(held.role), person_id, held.id, ceiling)


@lru_cache(maxsize=64)
def _ceiling(stored: str) -> frozenset[str]:
    return frozenset(stored.split())

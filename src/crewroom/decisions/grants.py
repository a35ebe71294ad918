"""Grants: what a yes leaves behind, for one use, for one run, or until a time."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import Boolean, or_, select

from crewroom.decisions.models import Extent, Grant, GrantState
from crewroom.decisions.tables import grants
from crewroom.kernel.digests import canonical
from crewroom.kernel.errors import NotFound
from crewroom.members.directory import READER, READER_IS_ADMIN, READERS_OWN, reader
from crewroom.members.tables import members
from crewroom.operations.actor import Scope
from crewroom.operations.context import Context
from crewroom.operations.registry import operation
from crewroom.operations.shapes import Id, Input, Page, Paged
from crewroom.store.statement import Row, Statement, param

_g = grants.c
_granter = members.alias("granter")
_active = _g.state == GrantState.ACTIVE.value
_usable = _active & (_g.until > param("now"))
_VISIBLE = (
    select(grants, members.c.handle.label("member"), _granter.c.handle.label("granter"))
    .join(members, members.c.id == _g.member_id)
    .outerjoin(_granter, _granter.c.id == _g.granter_id)
    .where(or_(_g.member_id.in_(READERS_OWN), _g.granter_id == READER, READER_IS_ADMIN))
)
_ONE = Statement(_VISIBLE.where(_g.id == param("id")))
_LIST = Statement(
    _VISIBLE.where(_g.id < param("before"), or_(param("all", Boolean), _usable))
    .order_by(_g.id.desc())
    .limit(param("limit"))
)
_STANDING = Statement(
    select(grants)
    .where(_g.member_id == param("member"), _usable, _g.extent != Extent.ONCE.value)
    .where(_g.digest == param("binding"))
    .order_by(_g.id)
)
_USABLE = Statement(select(grants).where(_g.id == param("id"), _usable))
_ending = grants.update().returning(_g.id, _g.member_id, _g.granter_id)
_SPEND = Statement(_ending.where(_g.id == param("grant"), _usable, _g.digest == param("of")))
_REVOKE = Statement(
    _ending.where(_active, or_(_g.id == param("grant"), _g.source_id == param("grant")))
)
_REVOKE_OTHERS = Statement(
    _ending.where(
        _usable, _g.member_id == param("member"), _g.granter_id != param("except_of")
    ).where(_g.extent != Extent.ONCE.value)
)
_END_ALL = Statement(_ending.where(_active))
_END_RUN = Statement(_ending.where(_active, _g.attempt_id == param("attempt")))


@dataclass(frozen=True)
class Use:
    """One call of one tool."""

    connector: str
    tool: str
    arguments: dict[str, Any]


def add_grant(
    ctx: Context,
    member_id: int,
    use: Use,
    extent: Extent,
    digest: str,
    lasts: float,
    *,
    granter_id: int | None,
    free: list[str] | None = None,
    source_id: int | None = None,
    attempt_id: int | None = None,
) -> int:
    terms = {
        "connector": use.connector,
        "tool": use.tool,
        "extent": extent.value,
        "free": free or [],
    }
    ids = {"member_id": member_id, "granter_id": granter_id, "source_id": source_id}
    grant_id: int = ctx.db.insert(
        grants,
        **terms,
        **ids,
        arguments=use.arguments,
        digest=digest,
        attempt_id=attempt_id,
        state=GrantState.ACTIVE.value,
        created_at=ctx.now,
        until=ctx.after(lasts),
    )
    ctx.audit("grant.given", grant=grant_id, **terms, **ids)
    ctx.emit_to("grant.changed", [member_id, granter_id], None)
    return grant_id


def standing_grants(
    ctx: Context, member_id: int, binding: str, use: Use, person_id: int | None
) -> list[Row]:
    """Those that cover this use: every argument is equal, or was left free by name.

    A hosted agent has only the grants of the person whose runtime it is on.
    """
    return [
        grant
        for grant in ctx.db.all(_STANDING, member=member_id, binding=binding, now=ctx.now)
        if (grant.connector, grant.tool) == (use.connector, use.tool)
        and (person_id is None or grant.granter_id == person_id)
        and canonical({name: v for name, v in use.arguments.items() if name not in grant.free})
        == canonical(grant.arguments)
    ]


def usable_grant(ctx: Context, grant_id: int) -> Row | None:
    return ctx.db.first(_USABLE, id=grant_id, now=ctx.now)


def spend_grant(ctx: Context, grant_id: int, digest: str) -> bool:
    return bool(_end(ctx, _SPEND, GrantState.SPENT, grant=grant_id, of=digest, now=ctx.now))


def revoke_grant(ctx: Context, grant_id: int) -> None:
    """With the unspent uses that it gave."""
    _end(ctx, _REVOKE, GrantState.REVOKED, grant=grant_id)


def end_run_grants(ctx: Context, attempt_id: int) -> None:
    _end(ctx, _END_RUN, GrantState.ENDED, attempt=attempt_id)


def end_all_grants(ctx: Context) -> None:
    _end(ctx, _END_ALL, GrantState.ENDED)


def revoke_standing(ctx: Context, member_id: int, except_of: int) -> set[int]:
    """End what all but one person have granted a member. Returns those people."""
    values = {"member": member_id, "except_of": except_of, "now": ctx.now}
    return {it.granter_id for it in _end(ctx, _REVOKE_OTHERS, GrantState.REVOKED, **values)}


def _end(ctx: Context, which: Statement, state: GrantState, **values: Any) -> list[Row]:
    ended = ctx.db.all(which, state=state.value, **values)
    for grant in ended:
        ctx.audit(f"grant.{state}", grant=grant.id)
        ctx.emit_to("grant.changed", [grant.member_id, grant.granter_id], None)
    return ended


def _show(ctx: Context, row: Row) -> Grant:
    lapsed = row.state == GrantState.ACTIVE and row.until <= ctx.now
    return Grant(**row._asdict() | ({"state": GrantState.ENDED} if lapsed else {}))


def access_grant(ctx: Context, grant_id: int) -> Grant:
    if row := ctx.db.first(_ONE, id=grant_id, **reader(ctx)):
        return _show(ctx, row)
    raise NotFound(f"You can see no grant {grant_id}. grant.list shows those that you can.")


class ListGrants(Paged):
    include_ended: bool = Field(False)


class OneGrant(Input):
    grant: Id


@operation("grant.list", Scope.READ)
def list_grants(ctx: Context, request: ListGrants) -> Page[Grant]:
    """List the grants that you gave or hold, or your agents do. Admins see all."""
    rows = ctx.db.all(
        _LIST, all=request.include_ended, now=ctx.now, **request.backward(), **reader(ctx)
    )
    return Page.cut([_show(ctx, row) for row in rows], request.limit)


@operation("grant.revoke", Scope.WRITE)
def revoke(ctx: Context, request: OneGrant) -> Grant:
    """End a grant. An action that rests on it and has not started will not."""
    revoke_grant(ctx, access_grant(ctx, request.grant).id)
    return access_grant(ctx, request.grant)

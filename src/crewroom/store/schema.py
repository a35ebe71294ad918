"""The one metadata that every package adds its tables to, and the column types they share."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    TypeDecorator,
    text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column of exactly the type INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


class Moment(TypeDecorator[datetime]):
    """A time as microseconds since 1970, which both databases compare alike."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _TICK

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _TICK


def serial() -> Column[Any]:
    return Column("id", Id, primary_key=True)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def sealed(name: str, what: str, bound_to: Callable[[Any], bytes], **options: Any) -> Column[Any]:
    """Values sealed with the vault key, each bound to its row. A rotation seals them anew."""
    return Column(name, LargeBinary, info={"what": what, "bound_to": bound_to}, **options)


def partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    only = text(where)
    return Index(name, *columns, unique=unique, sqlite_where=only, postgresql_where=only)


def refers(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, Id, ForeignKey(f"{table}.id"), nullable=nullable, **options)

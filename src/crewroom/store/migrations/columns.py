"""Shorthand for migrations. They stand still, so this only ever grows."""

from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Integer,
    Text,
    text,
)

ID = BigInteger().with_variant(Integer, "sqlite")
MOMENT = BigInteger


def serial() -> Column[Any]:
    return Column("id", ID, primary_key=True)


def required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def refers(name: str, table: str, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, ID, ForeignKey(f"{table}.id"), nullable=nullable, **options)


def unique(name: str) -> Column[Any]:
    return Column(name, Text, nullable=False, unique=True)


def index(table: str, column: str) -> None:
    op.create_index(f"ix_{table}_{column}", table, [column])


def partial(name: str, table: str, columns: list[str], where: str, unique: bool = False) -> None:
    op.create_index(
        name, table, columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where)
    )


def search_index(name: str) -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            f"CREATE VIRTUAL TABLE {name} "
            "USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)"
        )
    else:
        op.execute(f"CREATE TABLE {name} (rowid BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL)")
        op.execute(f"CREATE INDEX {name}_search ON {name} USING gin (terms)")

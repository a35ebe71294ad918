"""Statements that are written with SQLAlchemy, compiled once and run straight on the driver.

SQLAlchemy's own execution costs several times what SQLite needs for a small statement, and it
would be paid inside the only writer thread. Values always travel as named parameters.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import Any

from sqlalchemy import (
    BindParameter,
    ClauseElement,
    ColumnElement,
    Dialect,
    Insert,
    Table,
    Update,
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import JSON, Boolean, Float

# A named tuple with the statement's columns.
Row = Any


def param(name: str, kind: Any = None) -> BindParameter[Any]:
    return bindparam(name, type_=kind)


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """`column IN (…)` for a list of any length, passed as the single parameter `name`."""
    return _Among(column, param(name, JSON)).as_comparison(1, 2)


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = element.clauses
    left = compiler.process(column, **options)
    if compiler.dialect.name == "sqlite":
        rows = select(func.json_each(values).table_valued("value").c.value)
        return f"{left} IN ({compiler.process(rows, **options)})"
    kind = "bigint" if column.type.python_type is int else "text"
    listed = compiler.process(values, **options)
    return f"{left} = ANY(ARRAY(SELECT json_array_elements_text({listed})::{kind}))"


class Prepared:
    """One statement's SQL for one database, with what converts its parameters and its rows."""

    def __init__(self, statement: ClauseElement, dialect: Dialect, given: list[str]) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=given)
        self.sql: str = compiled.string
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._encoders = [
            (name, encode)
            for name, bind in binds.items()
            if (encode := bind.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        columns = list(getattr(statement, "exported_columns", {}).items())
        self._row: Any = namedtuple("Row", [name for name, _ in columns], rename=True)  # type: ignore[misc]
        self._decoders = [
            (place, decode)
            for place, (_, column) in enumerate(columns)
            if not isinstance(column.type, Float)  # both drivers give floats as they are
            and (decode := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]

    def parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        values = {**self._constants, **given}
        for name, encode in self._encoders:
            values[name] = encode(values[name])
        return values

    def row(self, raw: tuple[Any, ...]) -> Row:
        values = list(raw)
        for place, decode in self._decoders:
            values[place] = decode(values[place])
        return self._row._make(values)


class Statement:
    """Make one at import. Where the databases differ, give a function of the dialect's module."""

    def __init__(self, source: ClauseElement | Callable[[ModuleType], ClauseElement]) -> None:
        self._source = source
        self._prepared: dict[tuple[str, tuple[str, ...]], Prepared] = {}

    def prepared(self, dialect: Dialect, given: tuple[str, ...]) -> Prepared:
        key = (dialect.name, given)
        if key not in self._prepared:
            self._prepared[key] = self._prepare(dialect, given)
        return self._prepared[key]

    def _prepare(self, dialect: Dialect, given: tuple[str, ...]) -> Prepared:
        source = self._source
        statement = source if isinstance(source, ClauseElement) else source(_module(dialect))
        # An insert or update sets just the columns that it is given values for.
        table = statement.table if isinstance(statement, Insert | Update) else None
        columns = [name for name in given if table is not None and name in table.c]
        return Prepared(statement, dialect, columns)


def _module(dialect: Dialect) -> ModuleType:
    if dialect.name == "sqlite":
        return sqlite
    from sqlalchemy.dialects import postgresql

    return postgresql


@cache
def insertion(table: Table) -> Statement:
    return Statement(table.insert().returning(*table.primary_key))


@cache
def revision(table: Table) -> Statement:
    return Statement(table.update().where(table.c.id == param("row_id")))


@cache
def locking(table: Table) -> Statement:
    row = select(table.c.id).where(table.c.id == param("row_id"))
    return Statement(row.with_for_update(key_share=True))

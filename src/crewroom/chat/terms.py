"""The search index. Text is cut into terms here, so that both databases give the same hits."""

import re
import unicodedata
from types import ModuleType
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, column, func, select, table
from sqlalchemy.types import UserDefinedType

from crewroom.chat.tables import messages
from crewroom.operations.context import Context
from crewroom.store.schema import Id
from crewroom.store.statement import Statement, among, param

# An FTS5 table on SQLite, and a tsvector with a GIN index on PostgreSQL.
message_terms = table("message_terms", column("rowid", Id), column("terms"))

_LONGEST = 64
_SHORTEST_PREFIX = 3
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, Han, Hangul
_RUNS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")


def terms_of(text: str) -> list[str]:
    """Words without case or accents; in scripts without spaces, each character and each pair."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    terms: list[str] = []
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFC", bare)):
        if word:
            terms.append(word[:_LONGEST])
        else:
            terms += [*unspaced, *(unspaced[n : n + 2] for n in range(len(unspaced) - 1))]
    return list(dict.fromkeys(terms))


class _TsQuery(UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "tsquery"


def _is_sqlite(dialect: ModuleType) -> bool:
    return dialect.__name__.endswith("sqlite")


def matches(dialect: ModuleType) -> ColumnElement[bool]:
    """Takes the parameter `query`, from `query_for`."""
    if _is_sqlite(dialect):
        return column("message_terms").bool_op("MATCH")(param("query", Text))
    return message_terms.c.terms.bool_op("@@")(cast(param("query", Text), _TsQuery()))


def query_for(ctx: Context, terms: list[str]) -> str:
    """All the terms, the last also as a word's beginning. Terms hold no punctuation to escape."""
    quote, prefix, both = (
        ('"', "*", " AND ") if ctx.db.dialect.name == "sqlite" else ("'", ":*", " & ")
    )
    query = both.join(f"{quote}{term}{quote}" for term in terms)
    return query + prefix if len(terms[-1]) >= _SHORTEST_PREFIX else query


def _insert(dialect: ModuleType) -> Any:
    terms: Any = param("words", Text)
    if not _is_sqlite(dialect):
        terms = func.array_to_tsvector(func.string_to_array(terms, " "))
    return message_terms.insert().values(rowid=param("message", Id), terms=terms)


_INSERT = Statement(_insert)
_DELETE = Statement(message_terms.delete().where(among(message_terms.c.rowid, "ids")))
_FROM = Statement(
    select(messages.c.id, messages.c.text, messages.c.files)
    .where(messages.c.id > param("after"))
    .order_by(messages.c.id)
    .limit(200)
)


def index(ctx: Context, message_id: int, terms: str) -> None:
    ctx.db.run(_INSERT, message=message_id, words=terms)


def unindex(ctx: Context, message_ids: list[int]) -> None:
    ctx.db.run(_DELETE, ids=message_ids)


def index_all(ctx: Context) -> None:
    """Fill an empty index. A backup leaves it out, since each database keeps it its own way."""
    after = 0
    while page := ctx.db.all(_FROM, after=after):
        for message in page:
            words = " ".join([message.text, *(file["name"] for file in message.files)])
            index(ctx, message.id, " ".join(terms_of(words)))
        after = page[-1].id

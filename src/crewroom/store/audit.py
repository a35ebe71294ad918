"""The audit log. The database itself refuses to change or remove a row of it."""

from sqlalchemy import JSON, Column, Table, Text

from crewroom.store.schema import Id, Moment, metadata, required, serial

audit = Table(
    "audit",
    metadata,
    serial(),
    required("at", Moment),
    required("type", Text),
    Column("member_id", Id),  # empty for the server and its console
    Column("credential_id", Id),
    required("detail", JSON),
)

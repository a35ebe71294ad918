"""The first schema."""

from crewroom.store.migrations.first import agents, chat, core, drops, feeds, systems, work

revision = "0001"
down_revision = None


def upgrade() -> None:
    for part in (core, chat, work, agents, feeds, drops, systems):
        part.create()

"""The second schema. Each part is a module in `migrations/second`."""

from crewroom.store.migrations.second import (
    actions,
    backlogs,
    changesets,
    chat,
    feeds,
    forges,
    inclusions,
    inputs,
    members,
    message_statistics,
    old_worktrees,
    outside_text,
    push,
    recurring_tasks,
    sandbox,
    schedules,
    search_terms,
    table_names,
    task_notices,
    terminals,
    usage,
    work_series,
    workspace_jobs,
)

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for part in (actions, chat, members, task_notices, table_names, work_series, schedules, usage):
        part.upgrade()
    terminals.upgrade()
    changesets.upgrade()
    workspace_jobs.upgrade()
    inclusions.upgrade()
    forges.upgrade()
    recurring_tasks.upgrade()
    push.upgrade()
    search_terms.upgrade()
    sandbox.upgrade()
    feeds.upgrade()
    inputs.upgrade()
    backlogs.upgrade()
    outside_text.upgrade()
    old_worktrees.upgrade()
    message_statistics.upgrade()

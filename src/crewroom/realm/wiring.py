"""Everything that ties the domains together: their operations, signals and chores."""

from crewroom.chat import (
    channels,
    files,
    history,
    inbox,
    membership,
    positions,
    posting,
    reactions,
    revising,
    roster,
    topics,
    waking,
)
from crewroom.members import (
    accounts,
    connections,
    credentials,
    directory,
    invitations,
    logins,
    passwords,
    presence,
    signals,
)
from crewroom.operations import catalogue, idempotency
from crewroom.operations.context import Handlers
from crewroom.views import delivery, events

# Importing a module declares its operations.
DECLARING = (
    (accounts, connections, credentials, directory, invitations, logins, passwords, presence),
    (channels, files, history, inbox, membership, positions, posting, reactions, revising),
    (topics, waking, delivery, events, catalogue),
)

HANDLERS: Handlers = {
    signals.Arrived: [roster.welcome],
    signals.Retired: [roster.see_off],
    signals.Connected: [waking.rearm],
}

# Each runs about once a minute, in a transaction of its own, on any number of servers.
CHORES = (
    idempotency.purge_replies,
    invitations.purge_invitations,
    logins.purge_logins,
    passwords.purge_failed_sign_ins,
    connections.retire_long_gone,
    revising.purge_deleted,
    files.purge_files,
)

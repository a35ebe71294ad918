"""Everything that ties the domains together: their operations, signals and chores."""

from crewroom.actions import deciding, following, proposing, reading, verifying
from crewroom.agents import (
    asking,
    attaching,
    budgets,
    cues,
    definitions,
    delegation,
    importing,
    inspecting,
    memory,
    offering,
    packets,
    permitting,
    reporting,
    retention,
    routing,
    runtimes,
    taking,
)
from crewroom.agents import following as following_runs
from crewroom.chat import (
    bans,
    channels,
    exporting,
    files,
    gate,
    history,
    inbox,
    keeping,
    membership,
    notices,
    notifying,
    positions,
    posting,
    reactions,
    revising,
    roster,
    rules,
    searching,
    topics,
    waking,
)
from crewroom.decisions import grants, questions
from crewroom.decisions.lifecycle import DecisionChanged, expire_decisions
from crewroom.drops import depositing, listing, spending, telling
from crewroom.feeds import (
    binding,
    collecting,
    jobs,
    learning,
    mind,
    reviewing,
    scheduling,
    setup,
    sources,
    steering,
    writing,
)
from crewroom.members import (
    accounts,
    connections,
    credentials,
    directory,
    invitations,
    issuance,
    logins,
    nonces,
    passwords,
    pausing,
    presence,
    signals,
    twins,
)
from crewroom.oidc import linking, signing_in
from crewroom.operations import catalogue, idempotency
from crewroom.operations.context import Handlers
from crewroom.speech import transcribing
from crewroom.views import attention, audit, delivery, events, health, live, public, search
from crewroom.webhooks import incoming, managing, outgoing
from crewroom.work import artifacts, board, claiming, leases, lifecycle, planning, reservations

# Importing a module declares its operations.
DECLARING = (
    (issuance, twins),
    (asking, attaching, budgets, definitions, delegation, importing, inspecting, memory),
    (offering, packets, permitting, reporting, runtimes, taking),
    (accounts, connections, credentials, directory, invitations, logins, passwords, presence),
    (exporting,),
    (keeping, searching, search),
    (channels, files, history, inbox, membership, positions, posting, reactions, revising),
    (binding, collecting, learning, mind, reviewing, scheduling, setup, sources, steering, writing),
    (bans, rules, live, public),
    (depositing, listing, spending),
    (incoming, managing, outgoing, linking, signing_in, transcribing, health),
    (topics, waking, grants, questions, artifacts, board, claiming, planning, reservations),
    (
        deciding,
        proposing,
        reading,
        verifying,
        attention,
        audit,
        delivery,
        events,
        catalogue,
        pausing,
    ),
)

HANDLERS: Handlers = {
    signals.Arrived: [roster.welcome],
    signals.Retired: [roster.see_off],
    signals.Connected: [waking.rearm, leases.greet],
    DecisionChanged: [
        lifecycle.follow_decision,
        following.follow_decision,
        following_runs.follow_decision,
        learning.follow_decision,
        reviewing.follow_decision,
        scheduling.follow_decision,
    ],
    lifecycle.WorkMoved: [
        following.follow_work,
        following_runs.follow_work,
        collecting.follow_work,
        learning.follow_work,
        jobs.follow_retry,
    ],
    lifecycle.Completing: [jobs.require_steps],
    notifying.Sent: [routing.route],
    gate.EnteringDirect: [runtimes.keep_archived_read_only],
    revising.MessagesPurged: [retention.follow_purge],
    roster.Dropped: [attaching.follow_leaving],
    notices.RunHasSeen: [cues.drop_seen],
    files.RunOpensFile: [packets.guard_images],
}

# Each runs in a transaction of its own, on any number of servers: timers every second,
# and chores every minute.
TIMERS = (leases.expire_leases, expire_decisions, telling.open_and_expire)
CHORES = (
    events.purge_events,
    idempotency.purge_replies,
    invitations.purge_invitations,
    logins.purge_logins,
    nonces.purge_nonces,
    passwords.purge_failed_sign_ins,
    connections.retire_long_gone,
    revising.purge_deleted,
    files.purge_files,
    retention.purge_runs,
    depositing.purge_drops,
    managing.purge_webhooks,
)

"""A session's own checkout: creating it from HEAD, committing its files, and removing it."""

import contextlib
import shlex
import threading
import time
from collections.abc import Iterator

from crewroom.changesets.protocol import CheckoutSpec
from crewroom.client.transport import Transport
from crewroom.kernel import limits
from crewroom.kernel.errors import Conflict, NotFound, Refusal
from crewroom.runner.checkouts.checkout import Checkout, open_checkout
from crewroom.runner.checkouts.forge_remote import tracking_ref
from crewroom.runner.checkouts.local_workspace import LocalWorkspace
from crewroom.runner.checkouts.records import read_record
from crewroom.runner.checkouts.removal import (
    list_checkouts,
    remove_stored,
    remove_unused_checkouts,
)
from crewroom.runner.checkouts.terminal_commits import TERMINAL_PREFIX
from crewroom.runner.host import Host
from crewroom.runner.run_errors import RunError
from crewroom.runner.terminal.sessions import Session, list_sessions, open_session

_SESSION_LIFE = 30 * limits.DAY
_TARGET_INTERVAL = 3  # seconds between looks at the person's target branch


@contextlib.contextmanager
def open_own_checkout(session: Session, workspace: LocalWorkspace) -> Iterator[Checkout]:
    """Yield the session's checkout. If it has none, make one from the person's HEAD."""
    record, repository = session.record, workspace.repository
    if not (head := repository.resolve("HEAD")):
        raise RunError(f"{repository.root} has no commit to start from. Make one, or add --here.")
    suffix = record.realm_session[-12:]
    spec = CheckoutSpec(
        workspace=workspace.spec,
        name=TERMINAL_PREFIX + suffix,
        branch=f"crewroom/session-{session.number}-{suffix[:4]}",
        author=str(record.handle),
        message="Unfinished work",
        previous_head=head,
        include=[],
        update_from_target=False,
        review_of=None,
    )
    with open_checkout(workspace, spec) as checkout:
        checkout.spec = spec.model_copy(update={"previous_head": None})
        record.checkout = checkout.clone.folder
        yield checkout


@contextlib.contextmanager
def following_target(checkout: Checkout) -> Iterator[None]:
    """Keep the agent's copy of the target branch current, so that it can rebase on that."""
    ended = threading.Event()

    def follow() -> None:
        workspace, clone = checkout.workspace, checkout.clone
        known, target = checkout.record.target_commit, checkout.record.target
        # Not `target_tip`, which would keep fetching from a forge with the person's credentials.
        ref = tracking_ref(target) if workspace.remote else f"refs/heads/{target}"
        while not ended.wait(_TARGET_INTERVAL):
            with contextlib.suppress(RunError, OSError):
                if (tip := workspace.repository.resolve(ref) or known) != known:
                    line = shlex.join(["git", "branch", "-f", target, tip])
                    # This fails while the agent has the branch checked out, and is tried again.
                    if clone.sandbox.run_shell(line, clone.tree, lambda _: None) == 0:
                        known = tip

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()


def holds_work(session: Session) -> bool:
    """Return whether the session has a checkout that has, or may have, changes."""
    record = session.record.checkout and read_record(session.record.checkout)
    return bool(record and not record.is_unused)


def remove_finished(host: Host, person: Transport) -> None:
    """Remove the checkouts whose work is merged or empty, and month-old sessions without work."""
    remove_unused_checkouts(host)
    for listed in list_sessions(host):
        is_old = listed.record.used_at < time.time() - _SESSION_LIFE
        if listed.record.is_submitted or is_old:
            with contextlib.suppress(Refusal), open_session(host, listed.number) as session:
                if session.record.is_submitted and _is_merged(person, session):
                    _remove_checkout(host, session)
                if is_old and not holds_work(session):
                    session.remove()


def _is_merged(person: Transport, session: Session) -> bool:
    with contextlib.suppress(NotFound):
        changeset = person.call("work.get", {"work": session.record.task})["changeset"]
        return bool(changeset and changeset["state"] == "merged")
    return False


def _remove_checkout(host: Host, session: Session) -> None:
    for stored in list_checkouts(host):
        is_own = stored.folder == session.record.checkout
        if is_own and not remove_stored(stored, delete_branch=True):
            raise Conflict("The checkout is in use.")
    session.record.is_submitted = False
    session.record.earlier_tasks += filter(None, [session.record.task])
    session.save()

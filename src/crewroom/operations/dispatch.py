"""Runs every call to an operation: authenticate, authorize, validate, and run in a transaction."""

import contextlib
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from crewroom.kernel import limits
from crewroom.kernel.clock import Clock
from crewroom.kernel.errors import Refusal
from crewroom.operations.actor import ANONYMOUS, CONSOLE, Actor, Scope
from crewroom.operations.advice import usable_remedies
from crewroom.operations.authorization import authorize_call, require_member
from crewroom.operations.context import Context, Installation, NeedsTurn, NeedsWrite
from crewroom.operations.field_types import Input, Output, Waiting
from crewroom.operations.idempotency import IdempotentRequest
from crewroom.operations.rate_limits import RateLimiter
from crewroom.operations.recent_callers import CallerChanged, RecentCallers
from crewroom.operations.registry import Operation, find_operation
from crewroom.operations.turns import Turns, frequent_thread_switches
from crewroom.operations.validation import validate
from crewroom.store.base import Store, T
from crewroom.store.notifier import WaitQueue, wait_for_notification
from crewroom.store.transaction import Transaction

_MAX_INLINE_SIZE = 1000  # characters of arguments that may be validated on the event loop
_SLOW_READS = 2  # at once, which leaves half of the reader threads free


class CommittedRefusal(Exception):
    """Wraps a refusal whose transaction must still commit, such as to count a failed sign-in."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


@dataclass
class _Call:
    """A call that has been authorized and validated, and is ready to run."""

    operation: Operation
    token: str | None
    actor: Actor
    request: Input
    prepared: tuple[Any, ...]
    idempotent: IdempotentRequest | None
    is_actor_confirmed: bool = True  # False while `actor` is only remembered from an earlier call


class Dispatcher:
    """The single entry point to a realm's operations, for HTTP, MCP and background tasks."""

    def __init__(
        self,
        store: Store,
        installation: Installation,
        clock: Clock,
        authenticate: Callable[[Context, str | None], Actor],
        write_rate: float,
    ) -> None:
        self.store = store
        self.installation = installation
        self.draining = False
        self.servers = 1  # on this database, as last counted
        self._clock = clock
        self._authenticate = authenticate
        self.recent_callers = RecentCallers()
        self._slow_reads = Turns(_SLOW_READS)
        self._large_replies = Turns(1)
        self._write_limiter = RateLimiter(write_rate, "writes")
        self._sign_in_limiter = RateLimiter(
            limits.ANONYMOUS_RATE if write_rate else 0, "sign-in calls"
        )
        self._anonymous_read_limiter = RateLimiter(
            limits.PUBLIC_RATE if write_rate else 0, "anonymous reads"
        )

    async def call(
        self,
        name: str,
        arguments: Any,
        token: str | None,
        *,
        idempotency_key: str | None = None,
        address: str = "",
    ) -> Output:
        """Run the named operation as the token's holder, and return its output.

        `address` is the client's IP address, by which anonymous calls are rate limited.
        """
        operation = find_operation(name)
        try:
            return await self._call(operation, arguments, token, idempotency_key, address)
        except NeedsWrite:
            writing = replace(operation, writes=True)
            return await self._call(writing, arguments, token, None, address)

    async def _call(
        self,
        operation: Operation,
        arguments: Any,
        token: str | None,
        idempotency_key: str | None,
        address: str,
    ) -> Output:
        if operation.scope is None:
            rate = self._sign_in_limiter if operation.writes else self._anonymous_read_limiter
            rate.spend(address, self._clock(), self.servers)
        may_wait = operation.until and isinstance(arguments, dict) and "wait" in arguments
        if not (operation.writes or may_wait or operation.then or operation.prepare):
            return await self._call_read(operation, arguments, token)

        is_quick = _is_quick_to_prepare(operation, arguments)
        admit = partial(self._admit_call, operation, arguments, token, idempotency_key)
        if is_quick and operation.writes and (actor := self.recent_callers.find(token)):
            try:
                call = await self._prepare_as_remembered(operation, token, actor, admit)
                return await self._complete_call(call, address)
            except CallerChanged:
                self.recent_callers.forget(token)
        read = self.store.read_inline if is_quick else self.store.read
        call = await read(
            lambda db: self._prepare_call(
                db, operation, arguments, token, idempotency_key, is_quick
            )
        )
        if is_quick:
            self.recent_callers.remember(token, call.actor)
        return await self._complete_call(call, address)

    async def _call_read(self, operation: Operation, arguments: Any, token: str | None) -> Output:
        """Run a read that has no other step. One that turns out to be slow waits for a turn."""

        def read(db: Transaction, may_be_slow: bool = False) -> Output:
            ctx = self._authorize_caller(db, operation, token)
            ctx.may_be_slow = may_be_slow
            with usable_remedies(ctx.actor):
                return operation.function(ctx, validate(operation, arguments))

        large = operation.large_reply
        async with self._large_replies.take(token) if large else contextlib.nullcontext():
            try:
                return await self.store.read(read)
            except NeedsTurn as needed:
                return await self._read_in_turn(needed.caller, partial(read, may_be_slow=True))

    async def read_together(
        self, token: str | None, work: Callable[[Callable[[str, Any], Output]], T]
    ) -> T:
        """Give `work` a function that calls reads, in one transaction with one authentication.

        If one of them needs more than that, `NeedsWrite` or `NeedsTurn` is raised: use `call` then.
        """

        def run(db: Transaction) -> T:
            ctx = self._context(db, ANONYMOUS)
            ctx.may_write = ctx.may_be_slow = False
            ctx.actor = self._authenticate(ctx, token)

            def read(name: str, arguments: Any) -> Output:
                operation = find_operation(name)
                if operation.writes or operation.then or operation.prepare or operation.large_reply:
                    raise NeedsWrite
                authorize_call(ctx.actor, operation)
                with usable_remedies(ctx.actor):
                    return operation.function(ctx, validate(operation, arguments))

            return work(read)

        return await self.store.read(run)

    async def _read_in_turn(self, caller: Hashable, work: Callable[[Transaction], T]) -> T:
        """Run slow work on a reader thread, for one call of each caller at a time."""
        async with self._slow_reads.take(caller):
            with frequent_thread_switches():
                return await self.store.read(work)

    async def _complete_call(self, call: _Call, address: str) -> Output:
        operation, token = call.operation, call.token
        if operation.prepare and not call.prepared:
            call.prepared = (await self._prepare_in_turn(call, operation.prepare, address),)
        if isinstance(call.request, Waiting) and call.request.wait:
            return await self._wait(call, call.request.wait)
        reply = await self._run_in_transaction(call)
        if operation.then:
            reply = await operation.then(self.installation, call.request, reply)
        if finish := operation.finish:
            return await self.store.write(
                lambda db: finish(self._authorize_caller(db, operation, token), call.request, reply)
            )
        return reply

    async def identify(self, token: str | None) -> Actor:
        """Authenticate a token and return its actor."""
        return await self.system_read_inline(lambda ctx: self._authenticate(ctx, token))

    async def recall(self, token: str | None) -> Actor:
        """Return the actor that a token last identified, although it may be revoked since.

        Use it only for what never changes: the token's member, run and public key.
        """
        if (actor := self.recent_callers.find(token)) is None:
            self.recent_callers.remember(token, actor := await self.identify(token))
        return actor

    async def system_write(self, work: Callable[[Context], T]) -> T:
        """Run a function in a write transaction, with the operator's authority."""
        return await self.store.write(lambda db: work(self._context(db, CONSOLE)))

    async def system_read(self, work: Callable[[Context], T]) -> T:
        """Run a function in a read transaction, with the operator's authority."""
        return await self.store.read(lambda db: work(self._context(db, CONSOLE)))

    async def system_read_inline(self, work: Callable[[Context], T]) -> T:
        """Like `system_read`, but for a few quick look-ups that need no consistent snapshot."""
        return await self.store.read_inline(lambda db: work(self._context(db, CONSOLE)))

    def drain(self) -> None:
        """Make all waiting calls return their current result now, so that the server can stop."""
        self.draining = True
        self.store.notifier.notify(None)

    def _context(self, db: Transaction, actor: Actor) -> Context:
        return Context(db, actor, self._clock(), self.installation)

    def _authorize_caller(
        self, db: Transaction, operation: Operation, token: str | None
    ) -> Context:
        """Authenticate and authorize the caller, and return the context.

        This runs in every transaction, so a revoked credential stops at once, even during a wait.
        """
        ctx = self._context(db, ANONYMOUS)
        ctx.may_write = operation.writes
        if operation.scope:
            ctx.actor = self._authenticate(ctx, token)
            authorize_call(ctx.actor, operation)
        return ctx

    def _prepare_call(
        self,
        db: Transaction,
        operation: Operation,
        arguments: Any,
        token: str | None,
        idempotency_key: str | None,
        is_quick: bool,
    ) -> _Call:
        """Authorize, validate and count a call early, to keep its write transaction short.

        This runs the operation's `prepare` step only if that is quick, and rate limited.
        """
        ctx = self._authorize_caller(db, operation, token)
        call = self._admit_call(operation, arguments, token, idempotency_key, ctx.actor)
        if operation.prepare and operation.writes and is_quick:
            call.prepared = (operation.prepare(ctx, call.request),)
        return call

    async def _prepare_as_remembered(
        self, operation: Operation, token: str | None, actor: Actor, admit: Callable[[Actor], _Call]
    ) -> _Call:
        """Prepare a quick write for the token's last known caller, without authenticating."""
        try:
            authorize_call(actor, operation)
            call = admit(actor)
            call.is_actor_confirmed = False
            if prepare := operation.prepare:
                call.prepared = await self.store.read_inline(
                    lambda db: (prepare(self._context(db, actor), call.request),)
                )
        except Refusal:  # which may be out of date, or not for a revoked caller to read
            await self.store.read_inline(
                lambda db: self._confirm_actor(db, operation, token, actor)
            )
            raise
        return call

    def _confirm_actor(
        self, db: Transaction, operation: Operation, token: str | None, remembered: Actor
    ) -> Context:
        """Authorize the caller. Raise `CallerChanged` if that fails, or finds other rights."""
        with contextlib.suppress(Refusal):
            if (ctx := self._authorize_caller(db, operation, token)).actor == remembered:
                return ctx
        raise CallerChanged

    def _admit_call(
        self,
        operation: Operation,
        arguments: Any,
        token: str | None,
        idempotency_key: str | None,
        actor: Actor,
    ) -> _Call:
        """Validate an authorized call, and charge it to the caller's rate limit."""
        request = validate(operation, arguments)
        open_to_non_members = operation.wait_queue in (WaitQueue.LOGINS, WaitQueue.EVENTS)
        if isinstance(request, Waiting) and request.wait and not open_to_non_members:
            require_member(actor)
        if operation.writes and operation.scope and not actor.runner:
            self._write_limiter.spend(actor.credential_id, self._clock(), self.servers)
        idempotent = None
        # An operation with an external step is never replayed: each step is checked and logged.
        if idempotency_key and operation.writes and not operation.then:
            idempotent = IdempotentRequest(
                self.installation.vault, actor, idempotency_key, operation, request
            )
        return _Call(operation, token, actor, request, (), idempotent)

    async def _prepare_in_turn(
        self, call: _Call, prepare: Callable[[Context, Any], T], address: str
    ) -> T:
        def run(db: Transaction) -> T:
            return prepare(self._authorize_caller(db, call.operation, call.token), call.request)

        return await self._read_in_turn(call.actor.id or call.token or address, run)

    async def _run_in_transaction(self, call: _Call) -> Output:
        transact = self.store.write if call.operation.writes else self.store.read
        outcome = await transact(lambda db: self._run(db, call))
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    def _run(self, db: Transaction, call: _Call) -> Output | Refusal:
        operation = call.operation
        if call.is_actor_confirmed:
            ctx = self._authorize_caller(db, operation, call.token)
        else:
            ctx = self._confirm_actor(db, operation, call.token, call.actor)
            call.is_actor_confirmed = True
        if call.idempotent and (stored := call.idempotent.find_stored_reply(ctx)):
            return stored
        try:
            with usable_remedies(ctx.actor):
                reply = operation.function(ctx, call.request, *call.prepared)
        except CommittedRefusal as committed:
            return committed.refusal
        if call.idempotent and _is_final(operation, reply):
            call.idempotent.keep(ctx, reply)
        return reply

    async def _wait(self, call: _Call, seconds: float) -> Output:
        """Repeat the call after each notification, until its result is final or time is up.

        No thread or database connection is held between attempts.
        """
        deadline = time.monotonic() + seconds
        with self.store.notifier.listen(
            *filter(None, [call.actor.id, call.operation.wait_queue])
        ) as notified:
            while True:
                reply = await self._run_in_transaction(call)
                remaining = deadline - time.monotonic()
                if _is_final(call.operation, reply) or remaining <= 0 or self.draining:
                    return reply
                if not await wait_for_notification(notified, remaining):
                    return reply
                notified.clear()


def _is_quick_to_prepare(operation: Operation, arguments: Any) -> bool:
    """Return whether preparing the call is quick: no password to hash, and little to parse."""
    if operation.scope not in (Scope.READ, Scope.WRITE) or not isinstance(arguments, dict):
        return False
    return len(arguments) + sum(map(_inline_size, arguments.values())) <= _MAX_INLINE_SIZE


def _inline_size(value: object) -> int:
    """Return a value's size in characters. Of nested values, only a short list of ids is quick."""
    if isinstance(value, list) and all(type(item) is int for item in value[:_MAX_INLINE_SIZE]):
        return 8 * len(value)
    return _MAX_INLINE_SIZE if isinstance(value, list | dict) else len(str(value))


def _is_final(operation: Operation, reply: Output) -> bool:
    return operation.until is None or operation.until(reply)

"""A simulation: what can be read of it, what a checkpoint keeps of it, and how it ends.

Commands reach its kernel through `dispatcher`, and `tracker` follows that. Everything here runs on the event loop.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd.errors import ApiError, Conflict, NotFound
from ringd.rooms.room import Room
from ringd.store.idempotency import Keys
from ringd.store.journal import Entry, Journal
from ringd.store.npz import Archive
from ringd_client import models
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.fdtd.snapshot import Snapshot
from ringd_kernels.util.arrays import Float32Array

from . import commands
from .dispatcher import Dispatcher
from .events import Subscription
from .planning import SimulationPlan
from .poller import Poller
from .recording import Recording
from .tracker import Answer, Tracker, Waiter

__all__ = ["Answer", "Simulation", "Waiter"]

T = TypeVar("T")


class Simulation:
    """It takes no step until `release`."""

    def __init__(self, plan: SimulationPlan, actor: Actor, journal: Journal, keys: Keys, poller: Poller) -> None:
        self.id = journal.id
        self.spec = plan.spec
        self.kind = "response" if plan.excitation else "simulation"
        self.actor, self.journal = actor, journal
        self.recording = Recording(len(plan.spec.receivers), plan.history, journal.directory / "samples", journal.disk)
        self.tracker = Tracker(actor, journal, keys, self.recording, poller, plan.warnings)
        self.tracker.on_state = self._announce
        self.tracker.last_step = plan.excitation.steps if plan.excitation else None
        self.listeners = self.tracker.listeners
        self.dispatcher = dispatcher = Dispatcher(plan, actor, self.tracker, self.recording, journal, keys)
        self.send, self.execute = dispatcher.send, dispatcher.execute
        self.require_still, self.write_field = dispatcher.require_still, dispatcher.write_field
        self._gone: ApiError | None = None  # what a request for results now gets
        loop = asyncio.get_running_loop()
        actor.on_failure = lambda: loop.call_soon_threadsafe(self._fail)

    @property
    def room(self) -> Room:
        return self.dispatcher.room

    @property
    def edits(self) -> int:
        return self.dispatcher.edits

    @property
    def scene(self) -> Scene:
        return self.room.scene

    @property
    def state(self) -> str:
        return self.tracker.state

    @property
    def step(self) -> int:
        return self.tracker.step

    def describe(self) -> models.SimulationInfo:
        scene, actor, spec, tracker = self.scene, self.actor, self.spec, self.tracker
        return models.SimulationInfo(
            id=self.id,
            state=tracker.state,
            step=tracker.step,
            steps_remaining=tracker.end - tracker.step,
            last_run=tracker.events.last_run,
            shape=scene.grid.shape,
            size=scene.size,
            origin=scene.origin,
            cell_size=scene.cell_size,
            max_frequency=self.room.max_frequency,
            courant=scene.courant,
            dt=scene.dt,
            sound_speed=scene.sound_speed,
            mesh=spec.mesh,
            walls=self.room.walls,
            materials=self.room.materials,
            receivers=[receiver.name for receiver in spec.receivers],
            device=actor.device.id,
            kernel=actor.plan.program.kernel,
            resident=actor.resident and tracker.state != "terminated",
            stats=models.Stats(launches=actor.launches, commands=actor.commands, events=actor.events_received),
            warnings=tracker.warnings,
            error=actor.failure,
        )

    def subscribe(self, after: int | None = None) -> AbstractContextManager[Subscription]:
        return self.tracker.events.subscribe(self._state_event(), after)

    def _announce(self) -> None:
        if self.tracker.events:
            self.tracker.events.publish(self._state_event())

    def _state_event(self) -> models.State:
        return models.State.model_validate(dict(self.describe()))

    # Results.

    async def completion(self, *, wait: bool) -> None:
        """Refuse unless this is a response that has taken all its steps."""
        tracker = self.tracker
        if not tracker.last_step:
            raise Conflict(f"simulation {self.id} is no response; POST /v1/responses starts one")
        if wait and tracker.runs:
            ended = asyncio.Event()
            tracker.follow(tracker.runs[0], lambda answer: ended.set())
            await ended.wait()
        if self._gone:
            raise self._gone.anew()
        if not tracker.responded:
            advice = "ask again, or with ?wait=true" if tracker.runs else "it was cancelled"
            raise Conflict(f"response {self.id} is at step {self.step} of {tracker.last_step}; {advice}")

    async def read_field(self) -> tuple[int, Float32Array]:
        return await self._while_parked(self.actor.read_field)

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        return await self._while_parked(lambda: self.actor.read_slice(axis, index))

    async def read_receivers(
        self, start: int, stop: int | None, reservation: Callable[[int, str], None] | None = None
    ) -> tuple[int, Float32Array]:
        if isinstance(self._gone, NotFound):  # a stream may still be catching up
            raise self._gone.anew()
        self.tracker.poll()
        stop = self.step if stop is None else min(stop, self.step)
        return await self.recording.read(min(start, stop), stop, reservation)

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        return await self._while_parked(lambda: self.actor.read_map(number))

    async def _while_parked(self, work: Callable[[], Future[T]]) -> T:
        if self._gone:
            raise self._gone.anew()
        result = await asyncio.wrap_future(work())
        self.tracker.poll()  # so that nothing read after this, or after a restart, is of an earlier step
        return result

    # Restarts.

    async def capture(self, room: tuple[Float32Array, Float32Array]) -> tuple[Archive, Snapshot]:
        """A checkpoint, from after every command so far. Its fields come to lie in `room`."""
        tracker, walls, metadata = self.tracker, self.dispatcher.walls.values(), dict[str, Any]()
        spilled, taken = self.recording.spilled, self.actor.snapshot(room)
        tracker.after_commands(lambda: metadata.update(tracker=tracker.metadata(), walls=[*map(commands.text, walls)]))
        tracker.listen()
        snapshot = await asyncio.wrap_future(taken)
        tracker.poll()
        metadata |= {
            "actor": snapshot.metadata,
            "endings": tracker.endings(snapshot),
            "warnings": list(tracker.warnings),
        }
        metadata["samples"], samples = await self.recording.capture(spilled, snapshot.step)
        return Archive(metadata, {**snapshot.arrays, "samples": samples}), snapshot

    async def restore(self, checkpoint: Archive) -> None:
        """Take up what the actor, which was spawned from the same checkpoint, knows nothing of."""
        metadata, snapshot = checkpoint.metadata, Snapshot(checkpoint.metadata["actor"], {})
        await self.recording.restore(metadata["samples"], checkpoint.arrays["samples"])
        self.tracker.restore(snapshot, metadata["tracker"], metadata["endings"])
        if metadata["tracker"]["terminated"]:
            await self.dispatcher.replay(
                Entry(snapshot.commands, snapshot.step, None, commands.text(models.Terminate()))
            )
            self.dispatcher.replay_seconds = 0.0

    def release(self) -> None:
        self.tracker.release()

    # Endings.

    async def close(self) -> None:
        """It was deleted: end its runs and streams, and free its memory."""
        self._abandon(NotFound(f"simulation {self.id} was deleted"), "deleted")
        self.tracker.events.close()
        self.recording.close()
        if not self.actor.failure:
            await asyncio.wrap_future(self.actor.close())

    def stop(self, refusal: ApiError) -> None:
        """The daemon is going down: stop stepping, and let go of everyone who waits. The next one goes on."""
        if not self._gone:
            self.dispatcher.closed = self._gone = refusal
            self.tracker.hold()
            self.tracker.poll()
            self.tracker.dismiss(refusal)
            self.tracker.events.publish(models.Error(code=refusal.code, detail=refusal.detail))
            self.tracker.events.close()

    def _fail(self) -> None:
        detail = f"simulation {self.id} failed: {self.actor.failure}"
        self._abandon(Conflict(detail, "failed"), "failed")
        self.tracker.events.publish(models.Error(code="failed", detail=detail))
        self.tracker.enter("failed")
        self.tracker.events.close()

    def _abandon(self, refusal: ApiError, reason: str) -> None:
        self.dispatcher.closed = self._gone = refusal
        self.tracker.abandon(refusal, reason)

"""A live room's high band as its simulation sees it: it follows commands, and is saved with each checkpoint."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ringd.direction.aimed import aim_source
from ringd.direction.patterns import Pattern
from ringd.errors import Invalid, NotFound, TooLarge
from ringd.limits import Limits
from ringd.responses.rays.plan import RayPlan
from ringd.responses.recipe import joined_walls
from ringd.rooms.room import Room
from ringd.simulations.commands import receiver_number
from ringd.simulations.high_band import Cue, HighBand, Host, Mix
from ringd.simulations.planning import SimulationPlan
from ringd.simulations.recording import Recording
from ringd.store.npz import Archive
from ringd.store.sofas import Sofas
from ringd_client import models
from ringd_client.models.direction import Emitter
from ringd_kernels.util.arrays import Float32Array

from . import signals
from .acoustics import MAX_SECONDS, Acoustics
from .filters import FilterMaker
from .mixer import Mixer
from .playback import Clip, Playback, Tone
from .setting import Pose, Setting, Surfaces
from .signals import Feeding
from .tracing import RayFinder
from .voice import Threads, Voice

MAX_PATHS = 512  # sources × channels, each of which has a filter of megabytes

_FOLLOWED = {"set_source", "feed", "move_source", "move_receiver", "set_wall", "resume"}
_PREPARING_SECONDS = 10.0  # for which a paced run waits for its first filters, at most
_CORES_A_THREAD = 8  # a source's tracing gets a thread for so many cores; the kernel and other sources need the rest
_KEY = "high_band"  # in a checkpoint's metadata, and at the start of its arrays' names


class GeometricBand(HighBand):
    """The `HighBand` that image sources and rays give. Each source has a `Voice`, and a `Mixer` sums them."""

    def __init__(
        self,
        plan: SimulationPlan,
        rays: RayPlan,
        acoustics: Acoustics,
        host: Host,
        threads: Threads,
        sofas: Sofas,
        limits: Limits,
    ) -> None:
        self._crossover = crossover = acoustics.crossover
        self.rate, self.edge, self.lobes = crossover.rate, crossover.edge, crossover.lobes
        self.hold_back = (crossover.look_ahead + crossover.block) / crossover.rate
        spec, journal = plan.spec, host.journal
        keep = math.ceil((spec.history + self.hold_back) * crossover.rate) if plan.history and spec.history else None
        self._recording = Recording(len(spec.channels), keep, journal.directory / "high_band", journal.disk)
        self.listeners = self._recording.listeners
        self._mixer = Mixer(crossover, self._recording, threads, host)
        self._acoustics, self._limits, self._tracer = acoustics, limits, copy(plan.device.tracer)
        self._tracer.cores = 1 + self._tracer.cores // _CORES_A_THREAD
        self._patterns = partial(sofas.patterns, user=journal.id)
        self._rays = rays
        self._use_walls(plan.room)
        self._receivers = tuple(Pose.of(each, plan.room) for each in spec.receivers)
        self._feeding: dict[str, Feeding] = {}

    @property
    def samples(self) -> int:
        return self._recording.steps

    @property
    def step_limit(self) -> int:
        return self._mixer.step_limit

    @property
    def files(self) -> list[Path]:
        return [self._recording.path]

    def describe(self, info: models.SimulationInfo) -> models.SimulationInfo:
        spec = self._acoustics.spec
        walls = {field: joined_walls(getattr(info, field), self._described[field]) for field in ("walls", "materials")}
        return info.model_copy(update=walls | {"method": spec.method, "bandwidth": spec.bandwidth, "rays": spec.rays})

    def advance(self, step: int) -> None:
        self._mixer.advance(step)

    async def require(self, samples: int) -> Float32Array | None:
        return await self._mixer.require(samples)

    async def read(self, start: int, stop: int) -> tuple[int, Float32Array]:
        return await self._recording.read(start, stop, None)

    def stop(self) -> None:
        self._mixer.stop()

    def close(self) -> None:
        self.stop()
        self._recording.close()

    # Commands.

    def follows(self, command: models.Command) -> bool:
        return command.type in _FOLLOWED or (command.type == "run" and bool(command.speed))

    async def split(self, command: models.Command, room: Room) -> Cue:
        match command:
            case models.SetSource():
                return await self._split_source(command, room)
            case models.Feed():
                return self._split_feed(command)
            case models.MoveSource():
                pose = Pose.of(command, room, self._voice(command.name, "move").setting.source)
                return Cue(command, lambda step, _: self._change(step, self._mixer.voices[command.name], pose))
            case models.MoveReceiver():
                number = receiver_number(command.name, self._acoustics.spec)
                return Cue(
                    command, partial(self._move_receiver, number, Pose.of(command, room, self._receivers[number]))
                )
            case models.SetWall():
                return Cue(command, self._set_walls)
        if not self._mixer.is_replaying:
            await self._prepare()
        return Cue(command)

    async def _prepare(self) -> None:
        """Let a paced run begin with the right filters, since it will not wait for them."""
        if self._receivers and self._mixer.voices:
            preparing = [self._mixer.spawn(voice.prepare()) for voice in self._mixer.voices.values()]
            await asyncio.wait(preparing, timeout=_PREPARING_SECONDS)

    async def _split_source(self, command: models.SetSource, room: Room) -> Cue:
        name, signal, voices = command.name, command.signal, self._mixer.voices
        if signal is None:
            return Cue(command, lambda step, _: self._end_source(name, step))
        if (paths := len({*voices, name}) * self._recording.receivers) > MAX_PATHS:
            raise TooLarge(f"name: with {name!r}, sources × channels would be {paths}, and the limit is {MAX_PATHS}")
        pose, emitter = Pose.of(command, room), Emitter(directivity=command.directivity)
        pattern = await self._pattern(emitter)
        low, high = await asyncio.to_thread(signals.split, signal, self._crossover, self._limits.signal_steps)

        def follow(step: int, _: Room) -> None:
            voice, time = voices.get(name), step * self._crossover.dt
            if voice and (voice.emitter, voice.setting.source) == (emitter, pose):
                voice.playback = voice.playback.until(time)
                self._feeding.pop(name, None)
            else:
                self._end_source(name, step)
                voice = voices[name] = self._new_voice(name, emitter, pattern, pose, self._mixer.sample_of(step))
            self._play(voice, signals.starting(high, time))
            if isinstance(signal, models.Samples):
                rate = signal.sample_rate or 1 / self._crossover.dt
                self._feeding[name] = Feeding(step, rate, signal.amplitude, len(signal.values))

        return Cue(command.model_copy(update={"signal": low}), follow)

    def _split_feed(self, command: models.Feed) -> Cue:
        name, voice, dt = command.name, self._voice(command.name, "feed"), self._crossover.dt
        if not (feeding := self._feeding.get(name)):
            raise Invalid(f"name: source {name!r} plays a formula, and only a `samples` source can be fed")
        if (steps := round(len(command.values) / (feeding.rate * dt))) > (most := self._limits.signal_steps):
            raise TooLarge(f"values: source {name!r} would have {steps} steps to play, and the limit is {most}")
        values = np.array(command.values, np.float32)

        def follow(step: int, _: Room) -> None:
            own = feeding.at(step, dt)
            self._play(voice, own.high(values, dt))
            self._feeding[name] = own._replace(fed=own.fed + len(values))

        return Cue(Mix(name, partial(feeding.low, values, crossover=self._crossover)), follow)

    def _play(self, voice: Voice, part: Tone | Clip) -> None:
        heard_from = self._mixer.taken / self.rate if self._receivers else self._mixer.now / self.rate
        voice.playback = voice.playback.since(heard_from - MAX_SECONDS).adding(part)

    def _end_source(self, name: str, step: int) -> None:
        if voice := self._mixer.voices.get(name):
            voice.playback = voice.playback.until(step * self._crossover.dt)
        self._feeding.pop(name, None)
        self._mixer.retire(name, step)

    def _move_receiver(self, number: int, pose: Pose, step: int, _: Room) -> None:
        self._receivers = *self._receivers[:number], pose, *self._receivers[number + 1 :]
        for voice in self._mixer.voices.values():
            self._change(step, voice, voice.setting.source)

    def _set_walls(self, step: int, room: Room) -> None:
        self._use_walls(room)
        for voice in self._mixer.voices.values():
            self._change(step, voice, voice.setting.source)

    def _use_walls(self, room: Room) -> None:
        self.surfaces = Surfaces.of(room, self._crossover.bandwidth)
        self._described = replace(self._rays, room=self.surfaces.room).describe()

    def _change(self, step: int, voice: Voice, source: Pose) -> None:
        voice.change(self._mixer.sample_of(step), Setting(self.surfaces, source, self._receivers))

    def _voice(self, name: str, verb: str) -> Voice:
        if name not in self._mixer.voices:
            raise NotFound(f"name: there is no source {name!r} to {verb}", "unknown_source")
        return self._mixer.voices[name]

    async def _pattern(self, emitter: Emitter) -> Pattern:
        return aim_source(emitter, await self._patterns(filter(None, [emitter.sofa_id]))).pattern

    def _new_voice(self, name: str, emitter: Emitter, pattern: Pattern, pose: Pose, start: int) -> Voice:
        maker = FilterMaker(self._acoustics, name, pattern, self._tracer.cores)
        finder = RayFinder(self._acoustics, pattern, self._tracer, self._mixer.stopped)
        return Voice(self._mixer, name, emitter, Setting(self.surfaces, pose, self._receivers), start, maker, finder)

    # Saving and restoring. The keys are part of the store's format. A fade that is under way is not saved.

    def save(self) -> Callable[[], Awaitable[Archive]]:
        mixer, spilled, samples = self._mixer, self._recording.spilled, self.samples
        voices = [
            (voice.playback.since(samples / self.rate - MAX_SECONDS), self._describe_voice(voice))
            for voice in (*mixer.voices.values(), *mixer.ringing)
        ]
        receivers, feeding = self._receivers, dict(self._feeding)

        async def collect() -> Archive:
            recorded, newest = await self._recording.save(spilled, samples)
            saved = await asyncio.to_thread(lambda: [playback.save() for playback, _ in voices])
            described = [voice | {"parts": parts} for (_, voice), (parts, _) in zip(voices, saved, strict=True)]
            metadata = {"samples": recorded, "receivers": receivers, "feeding": feeding, "voices": described}
            arrays = {f"{_KEY}_signal_{number}": values for number, (_, values) in enumerate(saved)}
            return Archive({_KEY: metadata}, {f"{_KEY}_samples": newest, **arrays})

        return collect

    def _describe_voice(self, voice: Voice) -> dict[str, Any]:
        return {
            "name": voice.name,
            "emitter": voice.emitter.model_dump(mode="json"),
            "pose": voice.setting.source,
            "start": voice.start,
            "is_ringing": self._mixer.voices.get(voice.name) is not voice,
        }

    async def restore(self, checkpoint: Archive) -> None:
        saved, mixer = checkpoint.metadata[_KEY], self._mixer
        await self._recording.restore(saved["samples"], checkpoint.arrays[f"{_KEY}_samples"])
        mixer.taken = self.samples
        self._receivers = tuple(map(Pose.restored, saved["receivers"]))
        self._feeding = {name: Feeding(*fields) for name, fields in saved["feeding"].items()}
        for number, each in enumerate(saved["voices"]):
            emitter = Emitter.model_validate(each["emitter"])
            pattern, pose = await self._pattern(emitter), Pose.restored(each["pose"])
            voice = self._new_voice(each["name"], emitter, pattern, pose, each["start"])
            voice.playback = Playback.restored(each["parts"], checkpoint.arrays[f"{_KEY}_signal_{number}"])
            if each["is_ringing"]:
                mixer.ringing.append(voice)
            else:
                mixer.voices[voice.name] = voice

    async def replay(self, commands: Awaitable[None]) -> None:
        self._mixer.is_replaying = True
        await commands
        await self._mixer.catch_up()
        await self._prepare()
        self._mixer.is_replaying = False

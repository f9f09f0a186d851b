"""The loop: one compiled call that runs ticks until something ends it."""

import math

import numpy as np

from hilbench.libc import memcpy, now_ns, sleep_until
from hilbench.links.handshake import RESET
from hilbench.links.wires import flush
from hilbench.loop.clock import await_tick, book_timing
from hilbench.loop.faults import distort
from hilbench.loop.inbound import gather, supervise
from hilbench.loop.journal import (
    extend_digest,
    fill_row,
    has_room,
    log_tick,
    note_actions,
    publish_row,
)
from hilbench.loop.lockstep import announce
from hilbench.loop.outbound import send_due
from hilbench.loop.state import Mail, Outcome
from hilbench.native import Record, address, cells, compiled, i64, inner, load, store
from hilbench.plant.car import advance, place
from hilbench.signals.codec import Codec
from hilbench.world.script import DONE, admit_staged, play
from hilbench.world.state import SCENE
from hilbench.world.step import act, begin_scene, sense

_SCENE_BYTES = SCENE.itemsize
_DRAIN_NS = 200_000  # how long lockstep sleeps while a ring is full


@compiled
def run_ticks(rigs: np.ndarray, wires: Record, codec: Codec) -> Outcome:
    rig = rigs[0]
    run, world, values = rig.run, rig.world, rig.world.values
    if rig.handshake.reset_due:
        announce(rig, wires, i64(RESET))
        flush(wires, i64(0))
    while True:
        if load(rig.mailbox, "written") > rig.mailbox.read:
            _open_mail(rig)
        plan = rig.plans[rig.current]
        outcome = _may_go_on(rig, plan.script)
        if outcome != Outcome.RUNNING:
            return outcome

        values.response = math.nan
        late = 0 if rig.setup.lockstep else await_tick(rig)
        woke = run.epoch_ns + run.bus_tick * rig.setup.period_ns + late
        outcome = gather(rig, wires, codec)
        if outcome != Outcome.RUNNING:
            return outcome
        woke = now_ns() if rig.setup.lockstep else woke
        supervise(rig, wires, codec)
        if run.released:
            if play(plan.script, cells(values), values.scene_time):
                note_actions(rig, plan.script)
            act(world, rig.car)
            advance(rig.car, rig.setup.substeps)
            sense(world, rig.car, world.dt)
            _count_tick(rig)
            if not extend_digest(rig):
                return Outcome.NOT_FINITE
        if plan.fault_count:
            distort(rig, plan)
        if not run.catch_up:
            send_due(rig, wires, codec, rig.sensed[:] if plan.fault_count else cells(values))
        fill_row(rig)
        book_timing(rig, wires, late, now_ns() - woke)
        if run.released:
            publish_row(rig)
        log_tick(rig)
        run.bus_tick += 1


@inner
def _may_go_on(rig: Record, script: Record) -> Outcome:
    run, control = rig.run, rig.control
    while rig.setup.lockstep and not has_room(rig) and not load(control, "halt"):
        sleep_until(now_ns() + _DRAIN_NS)
    if load(control, "halt"):
        return Outcome.HALTED
    if (
        run.tick >= load(control, "end_tick")
        or run.bus_tick >= control.end_bus_tick
        or (script.stopped and control.obey_stop)
        or (control.watch >= 0 and script.actions[control.watch].state == DONE)
        or (rig.setup.lockstep and not run.released and run.heard)
    ):
        return Outcome.REACHED
    return Outcome.RUNNING


@inner
def _count_tick(rig: Record) -> None:
    run, values = rig.run, rig.world.values
    values.tick = run.tick
    run.tick += 1
    run.lifted += values.wheels_lifted >= 2
    values.time = run.tick * rig.setup.period_ns / 1e9
    values.scene_time = (run.tick - run.scene_tick) * rig.setup.period_ns / 1e9


@inner
def _open_mail(rig: Record) -> None:
    world, car, mail = rig.world, rig.car, rig.control.mail
    if mail == Mail.LOAD or mail == Mail.PLACE:
        rig.current = 1 - rig.current
        scene = world.scene
        memcpy(address(scene), address(rig.plans[rig.current].scene), _SCENE_BYTES)
        rig.run.scene_tick, world.values.scene_time = rig.run.tick, 0.0
        if mail == Mail.LOAD:
            begin_scene(world, car.motion.x, car.motion.y, car.motion.yaw)
        else:
            begin_scene(world, 0.0, scene.start_lateral, scene.start_heading)
            world.column_angle = world.hold_integral = 0.0
        for again in range(2 if mail == Mail.PLACE else 1):
            if again:
                act(world, car)  # so that brakes and drive begin where the driver has them
            if mail == Mail.PLACE:
                place(car, 0.0, scene.start_lateral, scene.start_heading, scene.start_speed)
            sense(world, car, 0.0)
    if mail == Mail.RELEASE:
        rig.run.released = 1
    admit_staged(rig.plans[rig.current].script)
    rig.control.mail_bus_tick = rig.run.bus_tick
    store(rig.mailbox, "read", rig.mailbox.read + 1)

"""Any number of vehicles of one model, each with its own parameters, stepped side by side."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import intp  # a bare constant would compile its callee once more
from numpy.typing import ArrayLike

from hilbench.errors import InputError, RunError
from hilbench.native import Record, cells, compiled, inner
from hilbench.plant.actuators import retime
from hilbench.plant.build import cells_for
from hilbench.plant.car import advance, roll
from hilbench.plant.lanes import kernel
from hilbench.plant.layout import CELLS, LAYOUT, View, block_dtype, cells_of
from hilbench.plant.maths import clip
from hilbench.plant.pedals import work_pedals
from hilbench.plant.vehicle import USUAL_SUBSTEP_S, Vehicle

LANES = 8  # one 512-bit register; LLVM splits it on narrower processors
MAX_VEHICLES = 100_000
MAX_STEPS = 100_000_000  # in one call: 27 hours at 1 ms

_THREAD_WORTH = 2000  # steps of a block, about a millisecond, that repay starting a thread
_ROUNDING = 1e-9
_SUBSTEP, _RESIDUAL = cells_of("constants.substep").start, cells_of("tick.residual").start
_TICK_START, _TICK_STOP = cells_of("tick").start, cells_of("tick").stop
_TARGET, _TARGET_RATE = cells_of("driver.speed").start, cells_of("driver.speed_rate").start
_LIFTED = cells_of("motion.wheels_lifted").start
_retime, _work_pedals = kernel(retime), kernel(work_pedals)


class Script(NamedTuple):
    times: np.ndarray
    inputs: np.ndarray  # (times, input cells)
    input_cells: np.ndarray
    output_cells: np.ndarray


class Fleet:
    """Vehicles in blocks of shape (cells, lanes). Fields go by the names in `layout`."""

    def __init__(self, vehicles: Sequence[Vehicle], substep_s: float | None = None) -> None:
        self.count = len(vehicles)
        if not 1 <= self.count <= MAX_VEHICLES:
            raise InputError(f"{self.count} vehicles: a fleet holds 1 to {MAX_VEHICLES:,}")
        kinds = dict.fromkeys(vehicles)
        if len({vehicle.model for vehicle in kinds}) > 1:
            raise InputError("the vehicles of a fleet must share one model")
        if substep_s is None:
            substep_s = min(USUAL_SUBSTEP_S, *(vehicle.max_substep_s for vehicle in kinds))
        self.substep_s = float(substep_s)
        built = {vehicle: cells_for(vehicle, self.substep_s) for vehicle in kinds}

        self._lanes = lanes = 1 if self.count == 1 else LANES
        self._allocate()
        for index in range(len(self._blocks) * lanes):  # spare lanes repeat the last vehicle
            self.cells(index)[:] = built[vehicles[min(index, self.count - 1)]]
        self._longest_unshared = 2 * _THREAD_WORTH * self.substep_s / len(self._blocks)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's blocks must be views of the copy's own memory."""
        vars(self).update(state)
        self._allocate()
        self._memory[...] = state["_memory"]

    def _allocate(self) -> None:
        self._memory = _aligned((-(-self.count // self._lanes), CELLS, self._lanes))
        self._blocks = self._memory.reshape(-1).view(block_dtype(self._lanes))

    def cells(self, index: int) -> np.ndarray:
        """One vehicle's memory, writable."""
        return self._memory[index // self._lanes, :, index % self._lanes]

    def record(self, index: int) -> Record:
        """A copy of one vehicle, as a LAYOUT record."""
        return self.cells(index).copy().view(LAYOUT)[0]

    def records(self) -> np.ndarray:
        """A copy of every vehicle."""
        return self._memory.swapaxes(1, 2).copy().reshape(-1).view(LAYOUT)[: self.count]

    def read(self, path: str) -> np.ndarray:
        """A field of every vehicle, with shape (vehicles, cells of the field)."""
        field = self._memory[:, cells_of(path)].swapaxes(1, 2)
        return field.copy().reshape(-1, field.shape[2])[: self.count]

    def write(self, path: str, values: ArrayLike) -> None:
        """Set a field from anything that broadcasts to that shape."""
        field, values = self._memory[:, cells_of(path)].swapaxes(1, 2), np.atleast_2d(values)
        if len(values) > 1:
            lanes = np.minimum(np.arange(len(field) * self._lanes), self.count - 1)
            values = values[lanes].reshape(len(field), self._lanes, -1)
        field[...] = values

    def restart(self) -> None:
        """Roll from the present pose and vx, with each actuator at its control and empty books."""
        car = View(self._memory.swapaxes(0, 1))
        car.motion.steer = clip(car.controls.steer, -car.spec.max_steer, car.spec.max_steer)
        car.driver.trim = 0.0
        work_pedals(car)
        roll(car)

    def advance(self, dt: float) -> None:
        """Move on by `dt`, in ceil(dt / substep) equal steps."""
        if 0.0 < dt < self._longest_unshared:
            finite = _advance_blocks(self._blocks, float(dt), self.substep_s)
        else:
            steps = self._steps_in(dt, "dt")
            finite = self._shared(
                steps, lambda part: _advance_blocks(self._blocks[part], float(dt), self.substep_s)
            )
        if not finite:
            raise self._not_finite()

    def replay(
        self, times: np.ndarray, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """Run every vehicle through the same inputs, which are linear between `times`.

        Returns each output at those times, with shape (times, vehicles, cells of the field).
        `motion.wheels_lifted` is the most since the time before.
        """
        self._steps_in(times[-1] - times[0], "the inputs' duration")
        columns = [np.empty((len(times), 0))]
        for path, values in inputs.items():
            shape = len(times), len(_cell_numbers([path]))
            columns.append(np.broadcast_to(np.reshape(values, (len(times), -1)), shape))
        script = Script(
            np.array(times, float),
            np.hstack(columns),
            _cell_numbers(inputs),
            _cell_numbers(outputs),
        )
        log = np.empty((len(self._blocks), self._lanes, len(times), len(script.output_cells)))
        if not self._shared(
            (times[-1] - times[0]) / self.substep_s,
            lambda part: _replay_blocks(
                self._blocks[part], script, self.substep_s, log[part], np.zeros(self._lanes)
            ),
        ):
            raise self._not_finite()
        log = log.reshape(-1, *log.shape[2:])[: self.count].swapaxes(0, 1)
        ends = np.cumsum([len(_cell_numbers([path])) for path in outputs])
        return dict(zip(outputs, np.split(log, ends[:-1], axis=2), strict=True))

    def _steps_in(self, seconds: float, name: str) -> float:
        if not 0 <= seconds <= MAX_STEPS * self.substep_s:
            raise InputError(
                f"{name} = {seconds:g} s: must be from 0 to {MAX_STEPS * self.substep_s:g} s, "
                f"which is the limit of {MAX_STEPS:,} substeps"
            )
        return seconds / self.substep_s

    def _shared(self, steps: float, work: Callable[[slice], bool]) -> bool:
        """Share the blocks among as many threads as the work repays."""
        blocks = len(self._blocks)
        threads = min(blocks, _cores(), int(blocks * math.ceil(steps) / _THREAD_WORTH))
        if threads < 2:
            return work(slice(None))
        parts = [slice(n * blocks // threads, (n + 1) * blocks // threads) for n in range(threads)]
        with ThreadPoolExecutor(threads - 1) as pool:
            others = pool.map(work, parts[1:])
            return all([work(parts[0]), *others])

    def _not_finite(self) -> RunError:
        index = np.argmin(np.isfinite(self.read("books.residual")))
        return RunError(f"vehicle {index}: its state is no longer finite; check its parameters")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


def _cell_numbers(paths: Sequence[str] | Mapping[str, object]) -> np.ndarray:
    return np.array([cell for path in paths for cell in range(CELLS)[cells_of(path)]], np.intp)


@inner
def _fill(block: Record, cell: int, value: float) -> None:
    memory = cells(block)
    lanes = len(memory) // CELLS
    for lane in range(lanes):
        memory[cell * lanes + lane] = value


@inner
def _begin_tick(block: Record, dt: float, substep: float) -> int:
    """Clear the tick's books and set the step's length. Returns the number of steps."""
    memory = cells(block)
    lanes = len(memory) // CELLS
    for position in range(_TICK_START * lanes, _TICK_STOP * lanes):
        memory[position] = 0.0
    ratio = dt / substep
    steps = math.ceil(ratio * (1.0 - _ROUNDING))
    if ratio < _ROUNDING:
        return 0
    h = substep if steps < ratio * (1.0 + _ROUNDING) else dt / steps
    if h != memory[_SUBSTEP * lanes]:
        _fill(block, intp(_SUBSTEP), h)
        _retime(block)
    return steps


@inner
def _is_finite(block: Record) -> bool:
    """Every state enters the residual, so it shows a NaN anywhere."""
    memory = cells(block)
    lanes = len(memory) // CELLS
    summed = 0.0
    for lane in range(lanes):
        summed += memory[_RESIDUAL * lanes + lane]
    return math.isfinite(summed)


@compiled
def _advance_blocks(blocks: np.ndarray, dt: float, substep: float) -> bool:
    finite = True
    for index in range(len(blocks)):
        block = blocks[index]
        for _ in range(_begin_tick(block, dt, substep)):
            _work_pedals(block)
            advance(block, intp(1))
        finite &= _is_finite(block)
    return finite


@compiled
def _replay_blocks(
    blocks: np.ndarray, script: Script, substep: float, log: np.ndarray, lifted: np.ndarray
) -> bool:
    """`lifted` is room for a number per lane."""
    finite, lanes = True, log.shape[1]
    for index in range(len(blocks)):
        block, memory = blocks[index], cells(blocks[index])
        for row in range(len(script.times)):
            before = max(row - 1, 0)
            dt = script.times[row] - script.times[before]
            steps = _begin_tick(block, dt, substep)
            for step in range(steps):
                for column, cell in enumerate(script.input_cells):
                    start = script.inputs[before, column]
                    change = script.inputs[row, column] - start
                    _fill(block, cell, start + change * (step + 0.5) / steps)
                    if cell == _TARGET:
                        _fill(block, intp(_TARGET_RATE), change / dt)
                _work_pedals(block)
                advance(block, intp(1))
                for lane in range(lanes):
                    at = _LIFTED * lanes + lane
                    lifted[lane] = memory[at] = max(memory[at], lifted[lane] if step else 0.0)
            finite &= _is_finite(block)
            for column, cell in enumerate(script.output_cells):
                for lane in range(lanes):
                    log[index, lane, row, column] = memory[cell * lanes + lane]
    return finite

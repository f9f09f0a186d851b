"""The plant in explicit port-Hamiltonian form, evaluated with the step's own physics.

    p' = (J - R) v + G u + f - m g grade,    v = dH/dp,    y = G'v

v is (vx, vy, yaw rate, each contact's spin, each tyre spring's force along the wheel, and across).
p = M v is the body's and wheels' momenta and the springs' deflections. The kinematic model has the
single state v = p = sqrt(2 H), signed. Pose and actuators store no energy: they modulate the terms.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hilbench.errors import InputError
from hilbench.plant import forces, kinematic, tire
from hilbench.plant.actuators import Applied, at_contacts
from hilbench.plant.build import cells_for
from hilbench.plant.layout import SINGLE_TRACK, TWO_TRACK, Contacts, View
from hilbench.plant.maths import cos_sin
from hilbench.plant.vehicle import Vehicle


class Power(NamedTuple):
    """Watts. H' = drive - brake - dissipated + grade + external."""

    drive: float
    brake: float
    dissipated: float
    grade: float
    external: float

    @property
    def total(self) -> float:
        return self.drive - self.brake - self.dissipated + self.grade + self.external


class _Terms(NamedTuple):
    mass: np.ndarray  # the diagonal
    interconnection: np.ndarray
    dissipation: np.ndarray
    tangent: np.ndarray
    input_matrix: np.ndarray
    drive: np.ndarray  # torque at each contact
    brake: np.ndarray
    rolling: np.ndarray
    gravity: np.ndarray  # -m g grade


@dataclass(frozen=True, eq=False)
class Sample:
    """A vehicle at one instant. Steering and torques are what acts, after limits and lags."""

    vehicle: Vehicle = field(repr=False)
    velocity: np.ndarray
    steer: float = 0.0
    drive_torque: float = 0.0
    brake_torque: ArrayLike = 0.0  # at each wheel
    mu: ArrayLike = 1.0  # the road's, at each wheel
    grade: float = 0.0
    yaw: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "velocity", np.array(self.velocity, float))
        size = {"two-track": 15, "single-track": 9, "kinematic": 1}[self.vehicle.model]
        if self.velocity.shape != (size,):
            raise InputError(f"velocity: the {self.vehicle.model} model has {size} entries")

    @cached_property
    def _terms(self) -> _Terms:
        car, contacts = view_of(self.vehicle)
        car.controls.mu, car.controls.slope = _per_wheel(self.mu), self.grade
        steer = np.array([[self.steer]])
        applied = at_contacts(contacts, steer, self.drive_torque, _per_wheel(self.brake_torque))
        pull = np.ravel(forces.gravity(car, cos_sin(np.array([[self.yaw]]))))
        terms = _kinematic if self.vehicle.model == "kinematic" else _dynamic
        return terms(car, contacts, applied, pull, self.velocity)


def hamiltonian(sample: Sample) -> float:
    """H = v'M v / 2: kinetic energy, and that of the tyres' springs."""
    return 0.5 * float(momentum(sample) @ sample.velocity)


def momentum(sample: Sample) -> np.ndarray:
    """p = M v"""
    return sample._terms.mass * sample.velocity


def mass(sample: Sample) -> np.ndarray:
    """M = diag(m, m, Iz, wheel inertias, 1 / spring rates)"""
    return np.diag(sample._terms.mass)


def interconnection(sample: Sample) -> np.ndarray:
    """J, skew: the turning of the body's axes, and the exchange with the tyres' springs."""
    return sample._terms.interconnection


def dissipation(sample: Sample) -> np.ndarray:
    """The secant R, symmetric and never indefinite: drag, tyres and rolling resistance."""
    return sample._terms.dissipation


def tangent_dissipation(sample: Sample) -> np.ndarray:
    """The slope of the dissipative forces, symmetrised. Indefinite where more slip grips less.

    The tyres' springs have settled, and each tyre's load and rolling speed are held.
    """
    return sample._terms.tangent


def input_matrix(sample: Sample) -> np.ndarray:
    """G: a column for the drive torque at each contact, then one for each brake."""
    return sample._terms.input_matrix


def inputs(sample: Sample) -> np.ndarray:
    """u: drive torques, then brake torques, which oppose the spin or hold a wheel at rest."""
    terms, count = sample._terms, len(sample._terms.drive)
    gearing = terms.input_matrix[:, :count]
    spin, capacity = gearing.T @ sample.velocity, terms.brake + terms.rolling
    others = (terms.interconnection - terms.dissipation) @ sample.velocity
    others += terms.gravity + gearing @ terms.drive
    # The force on a wheel at rest, over the most that friction can set against it.
    strain = gearing.T @ others / np.maximum(gearing.T @ gearing @ capacity, 1e-100)
    holding = capacity * np.clip(strain, -1, 1)
    return np.concatenate([terms.drive, -np.where(spin == 0, holding, terms.brake * np.sign(spin))])


def output(sample: Sample) -> np.ndarray:
    """y = G'v: the spin at each input, so that y'u is their power."""
    return sample._terms.input_matrix.T @ sample.velocity


def grade_force(sample: Sample) -> np.ndarray:
    """m g grade: what it takes to hold the vehicle against the slope."""
    return -sample._terms.gravity


def right_hand_side(sample: Sample, force: ArrayLike = 0.0) -> np.ndarray:
    """p', with `force` as f: any further force, with an entry for each of v's."""
    internal = (interconnection(sample) - dissipation(sample)) @ sample.velocity
    return (
        internal + input_matrix(sample) @ inputs(sample) + np.asarray(force) - grade_force(sample)
    )


def power(sample: Sample, force: ArrayLike = 0.0) -> Power:
    """Each term's power. J has none."""
    v = sample.velocity
    drive, brake = np.split(output(sample) * inputs(sample), 2)
    return Power(
        drive=float(drive.sum()),
        brake=-float(brake.sum()),
        dissipated=float(v @ dissipation(sample) @ v),
        grade=-float(grade_force(sample) @ v),
        external=float((np.asarray(force) * v).sum()),
    )


def noise_power(sample: Sample, intensity: ArrayLike) -> float:
    """tr(S'M S) / 2: the mean power that a noise dv = S dW feeds in. S has a row per entry of v."""
    spread = np.asarray(intensity, float).reshape(len(sample.velocity), -1)
    return 0.5 * float(np.trace(spread.T @ mass(sample) @ spread))


def sample_of(vehicle: Vehicle, cells: np.ndarray) -> Sample:
    """The state in a live vehicle's memory."""
    car = View(cells[:, None])
    c, motion = _contacts(vehicle, car), car.motion
    springs = c.spring_x * c.deflection_x, c.spring_y * c.deflection_y
    dynamic = np.vstack([motion.vx, motion.vy, motion.yaw_rate, c.spin, *springs])
    return Sample(
        vehicle,
        (car.root_energy if vehicle.model == "kinematic" else dynamic).ravel(),
        steer=motion.steer.item(),
        drive_torque=motion.drive_torque.item(),
        brake_torque=motion.brake_torque.ravel(),
        mu=car.controls.mu.ravel(),
        grade=car.controls.slope.item(),
        yaw=motion.yaw.item(),
    )


def view_of(vehicle: Vehicle) -> tuple[View, Contacts]:
    """A vehicle at rest, as the step's equations read it."""
    car = View(_cells(vehicle)[:, None].copy())
    return car, _contacts(vehicle, car)


@lru_cache(maxsize=64)
def _cells(vehicle: Vehicle) -> np.ndarray:
    return cells_for(vehicle, vehicle.max_substep_s)


def _contacts(vehicle: Vehicle, car: View) -> Contacts:
    return Contacts(car, TWO_TRACK if vehicle.model == "two-track" else SINGLE_TRACK)


def _per_wheel(values: ArrayLike) -> np.ndarray:
    return np.broadcast_to(np.asarray(values, float), (4,))[:, None]


def _coulomb_secant(torque: np.ndarray, spin: np.ndarray) -> np.ndarray:
    return np.divide(torque, abs(spin), out=np.zeros_like(torque), where=spin != 0)


def _dynamic(car: View, c: Contacts, applied: Applied, pull: np.ndarray, v: np.ndarray) -> _Terms:
    """With slip e = B v, spring force s, a = 1 / (1 + d G): F = a (s + d e), z' = a (e - G s)"""
    n = len(c.x)
    spin, sx, sy = v[3:].reshape(3, n, 1)
    vx, vy, yaw_rate = v[:3].reshape(3, 1, 1)
    at = forces.Point(vx, vy, yaw_rate, spin, sx / c.spring_x, sy / c.spring_y)
    axes = forces.axes_of(c, applied.steer)
    held = forces.coefficients(car, c, axes, applied, at)

    unit = np.eye(len(v))
    wheels, springs = unit[3 : 3 + n], unit[3 + n :]
    basis = forces.Point(unit[0], unit[1], unit[2], wheels, 0.0, 0.0)  # a lane for each entry of v
    slip = np.vstack(forces.slip_of(car, axes, basis)[1])
    passed = np.vstack(tire.force(c, held.compliance, (0.0, 0.0), (1 / c.spring_x, 1 / c.spring_y)))
    damping = np.vstack(tire.force(c, held.compliance, (1.0, 1.0), (0.0, 0.0)))
    exchange = springs.T @ (passed * slip) + held.gyro * np.outer(unit[0], unit[1])
    rolling = held.capacity - applied.brake
    drag = held.drag * unit[:2].T @ unit[:2]
    losses = (
        (slip, damping),
        (springs, passed * np.vstack(held.compliance)),
        (wheels, _coulomb_secant(rolling, spin)),
    )
    secant = drag + sum(rows.T @ (weights * rows) for rows, weights in losses)

    travel = v[:2] @ unit[:2]
    tangent = drag + held.drag * np.outer(travel, travel) / max(travel @ travel, 1e-100)
    tangent += slip.T @ _tire_slopes(car, c, held, *forces.slip_of(car, axes, at)) @ slip
    body = car.spec.mass, car.spec.mass, car.constants.yaw_inertia
    return _Terms(
        mass=np.vstack([*body, c.inertia, 1 / c.spring_x, 1 / c.spring_y]).ravel(),
        interconnection=exchange - exchange.T,
        dissipation=(secant + secant.T) / 2,
        tangent=(tangent + tangent.T) / 2,
        input_matrix=np.hstack([wheels.T, wheels.T]),
        drive=applied.drive.ravel(),
        brake=applied.brake.ravel(),
        rolling=rolling.ravel(),
        gravity=pull @ unit[:2],
    )


def _tire_slopes(
    car: View, c: Contacts, held: forces.Coefficients, along: np.ndarray, slip: tuple
) -> np.ndarray:
    """d(steady forces) / d(slip velocities), by central differences: a lane for each."""
    slips = np.vstack(slip)
    along = np.maximum(abs(along), tire.GATE_SPEED)  # at rest the slope is infinite
    nudges = np.diag(1e-6 * np.tile(along.ravel(), 2))
    up, down = (
        np.vstack(tire.steady_force(car, c, held.mu, held.load, along, tuple(np.split(e, 2))))
        for e in (slips + nudges, slips - nudges)
    )
    return (up - down) / (2 * nudges.diagonal())


def _kinematic(car: View, c: Contacts, applied: Applied, pull: np.ndarray, v: np.ndarray) -> _Terms:
    per, torque = kinematic.gearing(car, c, applied.steer), kinematic.torques(car, c, applied)
    drag = kinematic.drag_rate(car, per, v)
    return _Terms(
        mass=np.ones(1),
        interconnection=np.zeros((1, 1)),
        dissipation=drag + _coulomb_secant(per.spin.T @ torque.rolling, v),
        tangent=2 * drag,
        input_matrix=np.hstack([per.spin.T, per.spin.T]),
        drive=torque.drive.ravel(),
        brake=torque.brake.ravel(),
        rolling=torque.rolling.ravel(),
        gravity=(pull[0] * per.vx + pull[1] * per.vy).ravel(),
    )

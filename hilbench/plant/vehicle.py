"""A vehicle's parameters: presets, users' files and overrides. Imports no numba."""

import math
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from hilbench.errors import InputError, located, suggest
from hilbench.settings import Table, convert, read_toml
from hilbench.units import GRAVITY

SURFACES = {"dry": 1.0, "wet": 0.7, "snow": 0.3, "ice": 0.1}
MODELS = ("two-track", "single-track", "kinematic")
AIR_DENSITY = 1.2
LONGEST_SUBSTEP_S = 0.01
USUAL_SUBSTEP_S = 0.001
SHORTEST_SUBSTEP_S = 1e-6

_PRESET_FOLDER = Path(__file__).parent / "presets"
PRESETS = tuple(sorted(path.stem for path in _PRESET_FOLDER.glob("*.toml")))

# The bounds run from a toy to a mining truck. They catch wrong units and keep every product finite.
Length = Annotated[float, Meta(ge=1e-3, le=50)]
Size = Annotated[float, Meta(ge=1e-9, le=1e8)]
Share = Annotated[float, Meta(ge=0, le=1)]
Grip = Annotated[float, Meta(ge=0.05, le=3)]
Stiffness = Annotated[float, Meta(ge=1, le=200)]
Lag = Annotated[float, Meta(ge=0, le=5)]


class Vehicle(Table, frozen=True, kw_only=True):
    """Everything that the plant knows of a vehicle. docs/plant.md explains each key."""

    name: str = "vehicle"
    model: Literal["two-track", "single-track", "kinematic"] = "two-track"

    mass_kg: Annotated[float, Meta(ge=0.01, le=1e6)]
    yaw_inertia_kgm2: Size
    cg_to_front_m: Length
    cg_to_rear_m: Length
    cg_height_m: Annotated[float, Meta(ge=0, le=10)]
    track_front_m: Length
    track_rear_m: Length
    length_m: Length
    width_m: Length
    roll_share_front: Share
    drag_area_m2: Annotated[float, Meta(ge=0, le=100)]
    rolling_resistance: Annotated[float, Meta(ge=0, le=0.5)]

    wheel_radius_m: Length
    wheel_inertia_kgm2: Size
    mu_front: Grip
    mu_rear: Grip
    tire_shape: Annotated[float, Meta(gt=1, le=1.6)]
    slip_stiffness: Stiffness
    cornering_front_per_rad: Stiffness
    cornering_rear_per_rad: Stiffness
    load_sensitivity: Annotated[float, Meta(ge=0, le=0.4)] = 0.0
    relaxation_x_m: Length
    relaxation_y_m: Length
    tire_damping_s: Annotated[float, Meta(ge=1e-4, le=0.1)]

    steering_ratio: Annotated[float, Meta(ge=0.1, le=100)]
    max_steer_rad: Annotated[float, Meta(gt=0, le=1.4)]
    max_steer_rate_radps: Size
    steer_lag_s: Lag

    brake_front_nm_per_bar: Size
    brake_rear_nm_per_bar: Size
    max_pressure_bar: Annotated[float, Meta(gt=0, le=1000)]
    brake_lag_s: Lag

    drive_share_front: Share
    max_drive_torque_nm: Size
    max_power_kw: Annotated[float, Meta(ge=1e-6, le=1e4)]
    max_speed_kph: Annotated[float, Meta(ge=1, le=540)]
    drive_lag_s: Lag

    @property
    def wheelbase_m(self) -> float:
        return self.cg_to_front_m + self.cg_to_rear_m

    @property
    def cg_to_nose_m(self) -> float:
        return self.cg_to_front_m + (self.length_m - self.wheelbase_m) / 2

    @property
    def weight_share_front(self) -> float:
        return self.cg_to_rear_m / self.wheelbase_m

    @property
    def drag(self) -> float:
        """Drag force over speed squared."""
        return 0.5 * AIR_DENSITY * self.drag_area_m2

    @property
    def understeer(self) -> float:
        """K in delta = L/R + K ay, in rad per m/s^2. Tyres that cannot slip have none."""
        if self.model == "kinematic":
            return 0.0
        return (1 / self.cornering_front_per_rad - 1 / self.cornering_rear_per_rad) / GRAVITY

    @property
    def max_substep_s(self) -> float:
        """The longest step that resolves the tyres' damping and the motions on their springs."""
        if self.model == "kinematic":
            return LONGEST_SUBSTEP_S
        front = self.weight_share_front
        along = self.slip_stiffness * GRAVITY / self.relaxation_x_m  # spring rate per kg carried
        across = max(self.cornering_front_per_rad, self.cornering_rear_per_rad)
        across *= GRAVITY / self.relaxation_y_m
        yaw = across * self.mass_kg * self.cg_to_front_m * self.cg_to_rear_m / self.yaw_inertia_kgm2
        wheel = along * self.mass_kg * max(front, 1 - front) / 2
        wheel *= self.wheel_radius_m**2 / self.wheel_inertia_kgm2
        body = max(along, across, yaw)
        longest = min(self.tire_damping_s, 2 / math.sqrt(wheel), 0.4 / math.sqrt(body))
        by_size = math.sqrt(self.wheelbase_m / GRAVITY) / 50  # a small vehicle does all faster
        return float(f"{min(LONGEST_SUBSTEP_S, longest, by_size):.2g}")

    def check_substep(self, substep_s: float) -> None:
        if substep_s > self.max_substep_s * (1 + 1e-9):
            raise InputError(
                f"substep_s = {substep_s:g}: too long for the vehicle {self.name}; "
                f"use {self.max_substep_s:g} or less"
            )
        if not substep_s >= SHORTEST_SUBSTEP_S:
            raise InputError(f"substep_s = {substep_s:g}: must be at least {SHORTEST_SUBSTEP_S:g}")


def load_vehicle(table: dict[str, Any], folder: Path = Path()) -> Vehicle:
    """A config's [vehicle] table: a preset or a file in `folder`, and overrides."""
    overrides = dict(table)
    preset = convert(overrides.pop("preset", "sedan"), str, "vehicle.preset")
    path = folder / preset
    is_file = preset.casefold() not in PRESETS and bool(path.suffix or "/" in preset)
    base = _read_file(path) if is_file else _preset(preset, "vehicle.preset")
    return _checked(base | overrides, "vehicle")


def surface(road: str | float, key: str = "mu") -> float:
    """The friction scale that a surface's name or a number stands for."""
    if isinstance(road, str) and road.casefold() in SURFACES:
        return SURFACES[road.casefold()]
    try:
        return float(road)
    except ValueError:
        raise InputError(
            f"{key} = {road!r}: no number or surface; {suggest(str(road), SURFACES)}"
        ) from None


def _preset(name: str, key: str) -> dict[str, Any]:
    if name.casefold() not in PRESETS:
        raise InputError(
            f"{key} = {name!r}: no such preset or .toml file; {suggest(name, PRESETS)}"
        )
    return _read_preset(name.casefold())


@cache
def _read_preset(name: str) -> dict[str, Any]:
    return {"name": name} | read_toml(_PRESET_FOLDER / f"{name}.toml")


def _read_file(path: Path) -> dict[str, Any]:
    """A user's vehicle: every parameter, or a shipped `preset` and what differs from it."""
    with located("vehicle.preset"):
        table = read_toml(path)
    if table.keys() == {"vehicle"} and isinstance(table["vehicle"], dict):
        table = table["vehicle"]  # the table was copied out of a config, heading and all
    with located(path):
        table = {"name": path.stem} | table
        if "preset" in table:
            table = _preset(convert(table.pop("preset"), str, "preset"), "preset") | table
        _checked(table, "")
    return table


def _checked(table: dict[str, Any], key: str) -> Vehicle:
    vehicle = convert(table, Vehicle, key)
    if vehicle.length_m < vehicle.wheelbase_m:
        raise InputError(
            f"{key}{'.' if key else ''}length_m = {vehicle.length_m:g}: shorter than the wheelbase "
            f"of {vehicle.wheelbase_m:g} m, which is cg_to_front_m + cg_to_rear_m"
        )
    return vehicle

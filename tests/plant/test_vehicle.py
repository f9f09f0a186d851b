import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from hilbench import InputError
from hilbench.plant import vehicle
from hilbench.plant.vehicle import PRESETS, load_vehicle

HUMVEE = (Path(vehicle.__file__).parent / "presets" / "humvee.toml").read_text(encoding="utf-8")


def test_the_default_is_the_two_track_sedan():
    sedan = load_vehicle({})
    assert (sedan.name, sedan.model, sedan.mass_kg) == ("sedan", "two-track", 1500)
    assert sedan.wheelbase_m == pytest.approx(2.7)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_vehicle_survives_being_written_out(preset):
    loaded = load_vehicle({"preset": preset, "model": "kinematic", "drag_area_m2": 0})
    assert load_vehicle(msgspec.to_builtins(loaded)) == loaded


def test_the_cars_take_ten_millisecond_steps_and_the_model_car_does_not():
    longest = {name: load_vehicle({"preset": name}).max_substep_s for name in PRESETS}
    assert longest.pop("roboracer") < 0.01
    assert longest == dict.fromkeys(["bmw320i", "humvee", "sedan"], 0.01)


@pytest.mark.parametrize("text", [HUMVEE, f"[vehicle]\n{HUMVEE}", 'preset = "Humvee"'])
def test_a_users_file_has_a_presets_shape(tmp_path, text):
    (tmp_path / "truck.toml").write_text(text, encoding="utf-8")
    mine = load_vehicle({"preset": "truck.toml", "mass_kg": 3000}, tmp_path)
    assert mine == load_vehicle({"preset": "humvee", "name": "truck", "mass_kg": 3000})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass_kg = 900", "missing required field yaw_inertia_kgm2"),
        (HUMVEE.replace("mass_kg", "mas_kg"), "mas_kg: unknown key; did you mean mass_kg"),
        ('preset = "truck.toml"', "no such preset"),
        ("mass_kg 900", "not valid TOML"),
    ],
)
def test_a_faulty_file_is_named_with_its_key(tmp_path, text, message):
    (tmp_path / "truck.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"truck\.toml: .*{message}"):
        load_vehicle({"preset": "truck.toml"}, tmp_path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("preset", "sedna"),
        ("preset", "absent.toml"),
        ("preset", 3),
        ("model", "bicycle"),
        ("mass_kg", 0),
        ("mass_kg", float("nan")),
        ("mass_kg", "heavy"),
        ("mu_rear", 0),
        ("tire_shape", 1.0),
        ("max_steer_rad", 35),
        ("wheel_radius_m", 320),
        ("length_m", 2.0),
        ("drag_area", 0.5),
    ],
)
def test_an_impossible_parameter_is_named(key, value):
    with pytest.raises(InputError, match=rf"vehicle\.{key}"):
        load_vehicle({key: value})


def test_loading_a_vehicle_imports_no_numba():
    code = "import sys, hilbench.plant.vehicle; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""The limits of docs/validation.md."""

from benchmarks.validation import closed_forms, energy, multibody, radau


def assert_met(rows, count):
    assert len(rows) == count
    assert [row for row in rows if not row.met] == []


def test_step_steer_and_sine_with_dwell_match_commonroad():
    assert_met(multibody.traces(), 10)


def test_steady_turns_match_commonroad():
    assert_met(multibody.steady_turns(), 1)


def test_steady_steering_is_ackermann_plus_understeer():
    assert_met(closed_forms.steady_steer(), 2)


def test_yaw_gain_peaks_at_the_characteristic_speed():
    assert_met(closed_forms.yaw_gain(), 4)


def test_an_oversteering_car_is_unstable_past_its_critical_speed():
    assert_met(closed_forms.critical_speed(), 2)


def test_coast_down_follows_drag_and_rolling_resistance():
    assert_met(closed_forms.coast_down(), 3)


def test_stopping_distance_follows_brakes_or_sliding_friction():
    assert_met(closed_forms.stopping(), 5)


def test_a_car_parked_on_a_grade_does_not_creep():
    assert_met(closed_forms.parking(), 3)


def test_the_step_converges_to_radau_at_second_order():
    assert_met(radau.convergence(), 2)


def test_the_step_matches_the_form_forward_reversing_flat_and_on_a_grade():
    assert_met(energy.step_against_form(), 3)


def test_the_books_close_on_every_preset_model_and_substep():
    assert_met(energy.books(), 6)


def test_noise_power_matches_monte_carlo():
    assert_met(energy.noise(), 1)

"""The combined-slip Pacejka tyre, as a damped spring in series with a slider.

Along each axis, with slip velocity e, deflection z and the slider's compliance G >= 0:

    F = k z + d z',   z' = e - G F

G is the inverse of the Pacejka secant, so the steady force is mu Fz sin(C atan(B slip)).
Nothing divides by speed.
"""

import math
from functools import cache

import numpy as np

from hilbench.plant.layout import POLYNOMIAL_TERMS, Contacts, Lanes, View
from hilbench.plant.maths import norm, polynomial

GATE_SPEED = 0.5  # m/s; below it the slider stiffens, so that a parked car does not drift
_LEAST_GRIP = 0.2  # what load sensitivity leaves of a tyre's friction under any load


@cache
def secant_polynomial(shape: float) -> np.ndarray:
    """sin(phi) / sin(C phi) as a polynomial in cos(phi), to 5e-5: the tyre without atan or sin."""
    cos = 0.5 + 0.5 * np.polynomial.chebyshev.chebpts1(POLYNOMIAL_TERMS)
    ratio = np.sqrt(1 - cos**2) / np.sin(shape * np.arccos(cos))
    return np.polynomial.polynomial.polyfit(cos, ratio, POLYNOMIAL_TERMS - 1)


def peak_slip(shape: float) -> float:
    """The force peaks at a slip of this times mu / K."""
    return shape * math.tan(math.pi / (2 * shape))


def friction(car: View, contacts: Contacts, load: Lanes) -> Lanes:
    """mu = road * tyre * (1 - sensitivity (Fz / Fz_static - 1))"""
    loss = car.constants.load_sensitivity / contacts.static_load * (load - contacts.static_load)
    road = contacts.track.mean(car.controls.mu)
    return road * contacts.mu * np.maximum(1.0 - loss, _LEAST_GRIP)


def sliding(
    car: View, contacts: Contacts, mu: Lanes, load: Lanes, along: Lanes, slip: tuple[Lanes, Lanes]
) -> tuple[Lanes, Lanes]:
    """The slider's compliances (Gx, Gy) in m/s per N, for a hub that moves at `along`.

    rho = |(Kx ex, Ky ey)|,  V = C mu |u|,  G = gate * rho / sin(C atan2(rho, V)) / (mu Fz K)
    """
    ex, ey = slip
    terms = car.constants.polynomial
    bx, by = contacts.stiffness_x * ex, contacts.stiffness_y * ey
    rolling = car.constants.tire_shape * mu * abs(along)
    both = np.sqrt(rolling * rolling + (bx * bx + by * by))
    cos = np.maximum(rolling / np.maximum(both, 1e-100), 1e-20)
    secant = polynomial([terms[[n]] for n in range(POLYNOMIAL_TERMS)], cos)
    opening = np.minimum((along * along + ex * ex + ey * ey) * GATE_SPEED**-2, 1.0)
    scale = opening * (2.0 - opening) * both / (mu * load)
    return scale / contacts.stiffness_x * secant, scale / contacts.stiffness_y * secant


def steady_force(
    car: View, contacts: Contacts, mu: Lanes, load: Lanes, along: Lanes, slip: tuple[Lanes, ...]
) -> tuple[Lanes, Lanes]:
    """F = e / G: the Pacejka force, which a rolling tyre settles at."""
    gx, gy = sliding(car, contacts, mu, load, along, (slip[0], slip[1]))
    return slip[0] / gx, slip[1] / gy


def force(
    contacts: Contacts,
    compliance: tuple[Lanes, Lanes],
    slip: tuple[Lanes, Lanes],
    deflection: tuple[Lanes, Lanes],
) -> tuple[Lanes, Lanes]:
    """F = (k z + d e) / (1 + d G)"""
    c, (gx, gy), (ex, ey), (zx, zy) = contacts, compliance, slip, deflection
    return (
        (c.spring_x * zx + c.damper_x * ex) / (1.0 + c.damper_x * gx),
        (c.spring_y * zy + c.damper_y * ey) / (1.0 + c.damper_y * gy),
    )


def within_grip(
    contacts: Contacts, compliance: tuple[Lanes, Lanes], pull: tuple[Lanes, Lanes], grip: Lanes
) -> tuple[Lanes, Lanes]:
    """Compliances that yield just enough to bring the force `pull` onto the friction circle."""
    over = np.maximum(norm(*pull) * (1.0 / grip), 1.0)
    return (
        over * compliance[0] + (over - 1.0) * (1.0 / contacts.damper_x),
        over * compliance[1] + (over - 1.0) * (1.0 / contacts.damper_y),
    )


def use(car: View, contacts: Contacts, mu: Lanes, along: Lanes, slip: tuple[Lanes, Lanes]) -> Lanes:
    """Combined slip over the slip at peak force. Slip is taken against at least the gate speed."""
    scaled = norm(contacts.stiffness_x * slip[0], contacts.stiffness_y * slip[1])
    return scaled / (car.constants.peak_slip * mu * np.maximum(abs(along), GATE_SPEED))

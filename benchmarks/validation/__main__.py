"""Print the tables of docs/validation.md. Exits with 1 if a limit is missed."""

import sys

from benchmarks.table import markdown
from benchmarks.validation import closed_forms as closed
from benchmarks.validation import energy, multibody, radau

SECTIONS = {
    "CommonRoad's multi-body model": (multibody.traces, multibody.steady_turns),
    "Closed forms": (
        closed.steady_steer,
        closed.yaw_gain,
        closed.critical_speed,
        closed.coast_down,
        closed.stopping,
        closed.parking,
    ),
    "Integration": (radau.convergence, energy.step_against_form),
    "Energy": (energy.books, energy.noise),
}

missed = False
for title, checks in SECTIONS.items():
    rows = [row for check in checks for row in check()]
    print(f"## {title}\n\n{markdown(rows)}\n")
    missed |= any(row.met is False for row in rows)
sys.exit(missed)

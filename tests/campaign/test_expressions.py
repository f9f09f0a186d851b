import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilbench import InputError
from hilbench.campaign.openscenario.expressions import evaluate

PARAMETERS = {"a": 2.0, "on": True, "name": "text"}
TOKENS = "( ) , + - * / % not and or true pi $a $on $name round min pow sqrt 0 2 .5 1e308 x ²"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + $a * 3 - 4 / 2", 5),
        ("10 - 3 - 2", 5),
        ("-$a * -3", 6),
        ("-7 % 4", -3),
        ("pow(2, 1 + $a) + sqrt(9) + min(1, -1) + abs(-2) * sign(-5)", 8),
        ("floor(-1.5) + ceil(1.2) + cos(pi)", -1),
        ("round(2.5) * round(-1.5)", -6),
        ("round(0.49999999999999994)", 0),
        ("round(4503599627370497)", 4503599627370497),
        ("not $on and false or true", True),
        ("not ($on or false)", False),
    ],
)
def test_an_expression_has_its_value(text, value):
    assert evaluate(text, PARAMETERS.__getitem__) == value


@pytest.mark.parametrize(
    "text",
    [
        *("", "1 +", "(1", "1 2", "2 ** 3", "min(1)", "$name + 1", "$on * 2", "not 1", "a"),
        *("1 / 0", "1 % 0", "sqrt(-1)", "pow(9, 999)", "2e308", "1 / 1e999", "1 / (1e308 * 9)"),
        *("\u0663", "1e99\u0663", "(" * 3000, "-" * 3000 + "1", "1+" * 9000 + "1"),
    ],
    ids=lambda text: ascii(text[:16]),
)
def test_what_has_no_value_is_refused(text):
    with pytest.raises(InputError):
        evaluate(text, PARAMETERS.__getitem__)


@given(st.lists(st.sampled_from(TOKENS.split()), max_size=9).map(" ".join))
def test_any_text_gives_a_finite_value_or_a_message(text):
    with suppress(InputError):
        value = evaluate(text, PARAMETERS.__getitem__)
        assert value == "text" or math.isfinite(value)

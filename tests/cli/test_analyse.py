import json

import pytest


def test_the_table_and_the_report_give_the_sedans_figures(cli, tmp_path):
    text = cli("analyse", "sedan", "--report", tmp_path / "sedan.html").stdout
    for shown in (text, (tmp_path / "sedan.html").read_text(encoding="utf-8")):
        assert "Characteristic speed" in shown and "94.47" in shown


def test_json_gives_the_critical_speed_of_an_oversteering_car(cli):
    document = json.loads(cli("analyse", "bmw320i", "--speed-kph", 108, "--json").stdout)
    expected = (2.5789 * 9.81 / (1 / 22.5 - 1 / 22.8)) ** 0.5
    assert document["critical_speed_mps"] == pytest.approx(expected)
    assert document["linear"]["speed_mps"] == pytest.approx(30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["sedna"], "did you mean sedan?"), (["sedan", "--speed-kph", 0], "the analysis needs")],
)
def test_bad_input_is_explained(cli, arguments, message):
    assert message in cli("analyse", *arguments, code=2).stderr

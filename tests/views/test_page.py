import pytest

from hilbench import InputError
from hilbench.plant.analysis import analyse
from hilbench.plant.vehicle import load_vehicle
from hilbench.views.handling_report import write_report
from hilbench.views.page import Page, Table, figure, lines

MARKUP = "</script><b>R&D</b><!--<script>"


def opened(browser, path):
    """The page once its plots are drawn. It must raise no error and ask for no other file."""
    tab, faults = browser.new_page(), []
    tab.on("pageerror", faults.append)
    tab.route(lambda url: url != path.as_uri(), lambda route: (faults.append(route), route.abort()))
    tab.goto(path.as_uri())
    tab.wait_for_function(
        "Bokeh.documents.length == document.querySelectorAll('[id^=plot-]').length"
        " && Bokeh.documents.every(each => each.is_idle)"
    )
    assert faults == []
    return tab


def test_the_handling_report_draws_its_plots_offline(browser, tmp_path):
    write_report(analyse(load_vehicle({})), tmp_path / "report.html")
    tab = opened(browser, tmp_path / "report.html")
    assert tab.locator(".bk-Figure").count() == 6
    assert tab.inner_text("h1") == "Handling of sedan, two-track model"


def test_the_kinematic_models_report_leaves_out_poles_and_tyres(tmp_path):
    write_report(analyse(load_vehicle({"model": "kinematic"})), tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count('<div id="plot-') == 2


def test_users_text_stays_text(browser, tmp_path):
    page = Page(MARKUP)
    page.heading(MARKUP)
    page.text(MARKUP)
    page.tables([Table(MARKUP, [MARKUP], [[MARKUP]])])
    page.plots([lines(figure(MARKUP, "x", "y"), [0, 1], {MARKUP: [0, 1]})])
    page.write(tmp_path / "page.html")
    tab = opened(browser, tmp_path / "page.html")
    assert tab.locator("h1, h2, p, th, td").all_inner_texts() == [MARKUP] * 6
    assert tab.title() == MARKUP


def test_a_report_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "car.toml").write_text("mine")
    with pytest.raises(InputError, match=r"ends in \.html"):
        Page("x").write(tmp_path / "car.toml")
    assert (tmp_path / "car.toml").read_text() == "mine"


def test_a_report_that_cannot_be_written_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken.html").mkdir()
    for name, message in (("taken.html", "directory"), ("absent/a.html", "no folder")):
        with pytest.raises(InputError, match=message):
            Page("x").write(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.html"]

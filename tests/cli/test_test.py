import json
import shutil
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from hilbench.procedures.catalogue import NAMES

NASTY = "</script><img src=x onerror=\"document.title='run'\">&\x01]]>"
OWN = f"""
from hilbench.procedures.findings import Findings
from hilbench.procedures.procedure import Case, Procedure
def judge(run):
    found = Findings()
    found.require({NASTY!r}, 2, "<", 1, {NASTY!r})
    found.measure(**{{{NASTY!r}: 1}})
    found.plot({NASTY!r}, run.time, {{{NASTY!r}: run["speed"]}}, {{"most": 1}})
    return found
scenario = {{"event": [{{"name": {NASTY!r}, "at_s": 0.3, "stop": True}}]}}
PROCEDURE = Procedure("<b>", "", lambda setup: [Case({NASTY!r}, scenario, ["speed"], judge)])
"""


def test_an_ecu_with_only_abs_fails_esc_and_aeb_in_every_output(cli, tmp_path):
    cases = ["left-last", "stopped-30", "CCRs-30-100"]
    chosen = ["sine-with-dwell", "aeb-r152", "aeb-fmvss127", "aeb-ncap"]
    options = [*(f"--case={case}" for case in cases), "--junit", tmp_path / "out.xml", "--json"]
    suite = json.loads(cli("test", *chosen, "--set", 'ecu.stub=["abs"]', *options, code=1).stdout)
    judged = [result for result in suite["results"] if result["criteria"]]
    assert [(r["procedure"], r["verdict"]) for r in judged] == [(name, "fail") for name in chosen]
    assert {"value", "limit", "margin", "source"} <= set(judged[0]["criteria"][0])
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("10", "4", "0")
    assert "yaw rate ratio at 1.00 s" in root.find(".//failure").get("message")


def test_the_table_shows_value_limit_margin_and_source_and_notes_unused_keys(cli, tmp_path):
    (tmp_path / "rig.toml").write_text('[ecu]\nstub = ["abs"]\n[road]\nmu = 0.2\n')
    options = ["--config", tmp_path / "rig.toml", "--lockstep", "--case", "TYPE-0"]
    out = cli("test", "ABS", *options).stdout
    row = next(line for line in out.splitlines() if "stopping distance" in line).split()
    assert float(row[4]) + float(row[7]) == pytest.approx(70, abs=0.002)
    assert row[5:7] == ["<=", "70"] and row[-2:] == ["standard", "(second-hand)"]
    assert "own scenario: road.mu" in out and "1 passed, 0 failed, 0 invalid" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["aeb-ncp"], NAMES),
        (["abs", "--case", "typ-0"], ["did you mean type-0"]),
        (["abs", "--junit", "rig.toml"], ["ends in .xml"]),
        (["abs", "--report", "nowhere/out.html"], ["no folder nowhere"]),
        (["abs", "--resume", "rig.toml"], ["not the journal"]),
    ],
)
def test_bad_input_is_refused_and_touches_no_file(cli, tmp_path, arguments, words):
    (tmp_path / "rig.toml").write_text("# mine")
    error = cli("test", *arguments, code=2, cwd=tmp_path).stderr
    assert all(word in error for word in words)
    assert (tmp_path / "rig.toml").read_text() == "# mine"


def test_the_list_has_parameters_and_cases(cli):
    listed = {
        p["name"]: p for p in json.loads(cli("test", "--list", "--json").stdout)["procedures"]
    }
    assert tuple(listed) == NAMES
    assert len(listed["aeb-ncap"]["cases"]) == 5 * (9 + 6 + 11) + 4 + 22
    assert listed["sine-with-dwell"]["parameters"]["friction"] == 0.9


def test_an_ecu_that_does_not_start_is_an_error_in_junit(cli, tmp_path):
    cli("test", "abs", "--set", 'ecu.command=["false"]', "--junit", tmp_path / "out.xml", code=3)
    error = ElementTree.parse(tmp_path / "out.xml").find(".//error")
    assert "exited with status 1" in error.get("message")


def test_an_interrupted_suite_reports_what_is_finished_and_resumes(cli, tmp_path):
    journal = tmp_path / "journal"
    arguments = ["test", "aeb-fmvss127", "--json", "--resume", str(journal)]
    command = [sys.executable, "-m", "hilbench", *arguments, "--junit", str(tmp_path / "out.xml")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 30_000):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        first = json.loads(process.stdout.read())
    assert (process.returncode, first["complete"], first["verdict"]) == (130, False, "invalid")
    assert 0 < len(first["results"]) < 75 and "--from aeb-fmvss127/" in first["notes"][-1]
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"
    with journal.open("a") as file:
        file.write('{"procedure": "cut off in the mid')
    second = json.loads(cli(*arguments).stdout)
    assert second["results"][0] == first["results"][0]  # even its timings: it was not run again
    assert (len(second["results"]), second["verdict"], journal.exists()) == (75, "pass", False)


def test_the_report_opens_offline_draws_the_limits_and_keeps_names_as_text(cli, need, tmp_path):
    need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    (tmp_path / "own.py").write_text(OWN)
    files = ["--report", "out.html", "--junit", "out.xml"]
    cli("test", "aeb-r152", "own.py", *files, code=1, cwd=tmp_path)
    failure = ElementTree.parse(tmp_path / "out.xml").find(".//failure/..")
    assert failure.get("name") == NASTY.replace("\x01", "\ufffd")
    curves = "Bokeh.documents.map(d => d.get_model_by_name('curves-2')).find(Boolean).data"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith("http") and trouble.append(r.url))
        page.route("http*://**", lambda route: route.abort())
        page.goto((tmp_path / "out.html").as_uri())
        page.wait_for_selector("body[data-shown='#11']")  # the failure comes up by itself
        assert NASTY in page.text_content("#verdict") and NASTY in page.text_content("#details")
        assert (page.locator("img").count(), page.title()) == (0, "hilbench test: fail")
        page.click("text=stopped-42")
        page.wait_for_selector("body[data-shown='#4']")
        drawn = page.evaluate(f"(({{name, ys}}) => [name.at(-1), ys.at(-1)])({curves})")
        assert drawn == ["least demand", [5, 5]]
        for words in ("braking demand", "Energy books", "tick work", "config digest", "numba"):
            assert words in page.inner_text("body")
    assert not trouble

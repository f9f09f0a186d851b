import json
from pathlib import Path

import hilbench


def results(cli, tmp_path, *options, code):
    arguments = ("test", "aeb-ncap", "--case", "CCRs-50*", "--json", *options)
    return json.loads(cli(*arguments, code=code, cwd=tmp_path).stdout)["results"]


def test_a_failed_case_keeps_a_recording_that_replays_to_its_digest(cli, tmp_path):
    for result in results(cli, tmp_path, "--set", "ecu.stub=[]", code=1):
        with hilbench.Replay(hilbench.Recording(tmp_path / result["recording"])) as replay:
            summary = replay.check()
        assert summary.digest == result["digest"] and summary.impact_speed_mps


def test_passing_cases_leave_nothing(cli, tmp_path):
    assert all(result["recording"] is None for result in results(cli, tmp_path, code=0))
    assert not list(Path(tmp_path).iterdir())

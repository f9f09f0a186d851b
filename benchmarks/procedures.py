"""`hilbench test` as a user runs it: the whole suite, the sine with dwell, and the report."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.table import Row, main


def _run(*arguments: str) -> tuple[float, list[dict]]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "hilbench", "test", "--json", *arguments]
    done = subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - began, json.loads(done.stdout)["results"]


def _opening_s(report: Path) -> float:
    """Until the first case's plots are filled."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-shown]")
        return time.perf_counter() - began


def measure() -> list[Row]:
    _run("abs", "--case", "type-0")  # compiles the loop, if need be
    sine_s, sine = _run("sine-with-dwell")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        whole_s, results = _run("--report", str(report))
        size_mb, opening_s = report.stat().st_size / 1e6, _opening_s(report)
    simulated = sum(result["sim_s"] for result in results)
    whole = f"Every procedure with its report: {len(results)} cases, {simulated:,.0f} s simulated"
    return [
        Row(whole, whole_s, "s", "under 120", whole_s < 120),
        Row(f"sine-with-dwell: {len(sine)} cases", sine_s, "s", "under 15", sine_s < 15),
        Row("That report's size", size_mb, "MB", "under 20", size_mb < 20),
        Row("That report opens in", opening_s, "s", "under 3", opening_s < 3),
    ]


if __name__ == "__main__":
    main(measure)

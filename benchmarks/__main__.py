"""Runs every benchmark, each in a process of its own, and prints docs/performance.md's tables."""

import subprocess
import sys

SECTIONS = {
    "loop": "The loop",
    "commands": "Start-up, lockstep and memory",
    "interfaces": "Other commands, Python and pytest",
    "codec": "The codec",
    "links": "Links",
    "plant": "The plant",
    "procedures": "Procedures",
    "campaign": "Campaigns",
    "recording": "Recording",
    "service": "Service and dashboard",
}

for name in sys.argv[1:] or SECTIONS:
    print(f"### {SECTIONS[name]}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
    print(flush=True)

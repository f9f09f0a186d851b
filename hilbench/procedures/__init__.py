"""Scenario in, trace out, verdict.

`procedure.py` says what a procedure is, `findings.py` what its judge returns, and `suite.py` how
to run some on a bench. `catalogue.py` lists those that ship.
"""

"""Turns OpenSCENARIO XML into a procedure, whose cases are the world's own scenario tables.

`procedure.py` is the way in. `storyboard.py` walks one run's file, and `conditions.py`,
`actions.py` and `paths.py` write its events onto a `Stage`.
"""

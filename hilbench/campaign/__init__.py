"""Many runs: sweeps, boundary search, OpenSCENARIO, and fitting a vehicle."""

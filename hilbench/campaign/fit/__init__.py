"""From a drive log to a vehicle's parameters."""

"""The compiled tick and its clocks."""

"""Publishing and recording what the loop did."""

"""The other side of the wire: ECUs that see nothing but frames."""

"""`with-vcan`: runs a command where a real Linux vcan0 exists."""

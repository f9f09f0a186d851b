"""The long-running bench, and the socket that controls it."""

"""From a config to a running bench."""

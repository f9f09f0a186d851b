"""Vehicle physics."""

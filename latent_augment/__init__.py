"""Learn from video how objects move, and apply that motion to still images."""

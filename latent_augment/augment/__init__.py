"""The settings, the draw, and the device that a process should use."""

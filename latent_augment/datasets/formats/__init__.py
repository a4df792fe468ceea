"""Label files that are read with everything in them, so that they can be written again. Needs the `train` extra."""

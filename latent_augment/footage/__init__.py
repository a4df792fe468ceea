"""Videos, frame folders and stills -> tracks of one object through one shot. Needs the `train` extra."""

"""The labels that users already have, as boxes and outlines in frames."""

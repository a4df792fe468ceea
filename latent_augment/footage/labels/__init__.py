"""The labels that users already have, as boxes in frames."""

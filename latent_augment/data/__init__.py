"""From tracks to examples on disk, and from those to batches."""

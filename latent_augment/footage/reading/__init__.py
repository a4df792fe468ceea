"""From files to cached frames and shots, and the labels that belong to them."""

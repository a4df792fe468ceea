"""How each stage learns."""

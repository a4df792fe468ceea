"""Folders of pictures and their labels, augmented offline."""

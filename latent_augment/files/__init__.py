"""Folders and pictures as people keep them, and writing a file safely."""

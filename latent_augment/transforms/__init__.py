"""A thin adapter for each host library. Importing an adapter imports its host."""

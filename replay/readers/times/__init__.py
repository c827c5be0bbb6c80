"""Converts the cells of time columns to seconds since 1970."""

"""Plumbing that every other package shares: errors, arrays, compilation, files and formatting."""

"""Reads tables of couples' ratings, and writes reports and tables of results."""

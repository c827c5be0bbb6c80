"""Fits and evaluates the couple models."""

"""Fits the dLCM to labelled data."""

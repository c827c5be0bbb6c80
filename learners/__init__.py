"""Fits the parameters of the models in `filters`, offline."""

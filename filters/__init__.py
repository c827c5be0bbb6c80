"""Pure computation, with no I/O: the Kalman bank and the models that run on it."""

"""Linear systems of a few people, such as a pair of coupled oscillators, on the Kalman filter bank."""

"""The Kalman filter and smoother steps that every model shares, vectorized over SIMD lanes."""

"""The dynamic latent classification model (dLCM) of Zhong (2012), and inference in it."""

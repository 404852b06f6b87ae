"""Neural network layers, losses and the optimizer."""

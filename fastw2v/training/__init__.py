"""The epoch loop, training state, checkpoints and callbacks."""

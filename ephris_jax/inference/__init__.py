"""From a checkpoint and a graph to probabilities."""

"""The optimiser, the step and the two-stage loop."""

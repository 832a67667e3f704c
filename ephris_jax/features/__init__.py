"""Column typing, scaling and reduction."""

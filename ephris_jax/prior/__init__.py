"""Synthetic tasks: from a random key to a padded example."""

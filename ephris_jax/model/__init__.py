"""The network and the hints that it reads."""

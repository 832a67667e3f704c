"""The recipes. Copy one and edit it, or override its fields on the command line."""

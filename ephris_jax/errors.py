"""The one exception that means "fix your input"."""


class EphrisError(ValueError):
    """A fault in what the user gave. Its message is one line that names the cause."""

"""The one error type that users see."""


class RigstateError(ValueError):
    """Invalid input or usage. The message is one line that names the file, the location and the fix."""

"""The one kind of error that reaches users without a traceback."""


class UserError(Exception):
    """A problem that the user can fix. The message names the file, row or key, and the fix."""

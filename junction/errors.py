"""The errors that are reported without a traceback, and the exit codes."""

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_BUG = 70
EXIT_PARKED = 75
EXIT_INTERRUPTED = 130


class JunctionError(Exception):
    """Something went wrong that is not a bug in junction. The message is all that the user needs."""

    exit_code = EXIT_FAILED


class UsageError(JunctionError):
    """A bad file or call."""

    exit_code = EXIT_USAGE


class GitError(JunctionError):
    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """Git's exit code, if that is what went wrong."""

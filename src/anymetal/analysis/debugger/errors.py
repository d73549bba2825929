"""What ends one command, and not the session."""


class CommandError(Exception):
    pass


class NotSet(CommandError):
    def __init__(self, message: str = "it reads a value that is not set yet") -> None:
        super().__init__(message)

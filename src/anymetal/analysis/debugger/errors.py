"""What ends one command, and not the session."""


class CommandError(Exception):
    pass


class NotSet(CommandError):
    def __init__(self, name: str = "", why: str = "") -> None:
        super().__init__(f"'{name}' is not set yet, since {why}" if name else "it reads a value that is not set yet")
        self.why = why

"""The signal that an attempt on Sail has to be dropped, and made again on Spark."""

from loader.errors import Location


class NeedsSpark(BaseException):
    """It is no `Exception`, so that no handler of bad data or failed checks takes it for its own."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause, self.location = cause, location

    @property
    def reason(self) -> str:
        return f"{self.cause} at {self.location}" if self.location else self.cause

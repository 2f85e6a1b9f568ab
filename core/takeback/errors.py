"""Everything that Takeback raises."""

from typing import Any


class TakebackError(Exception):
    """Base class. Its text names the cause and is fit to show to a user."""


class ConfigurationError(TakebackError, ValueError):
    """A setting, or the server that it names, cannot be used."""


class Refused(TakebackError):
    """A call was turned down and changed nothing. `details` has the answer's other fields."""

    def __init__(self, reason: str, message: str, **details: Any) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    def answer(self) -> dict[str, Any]:
        """The refusal as `Writer.call` returns it."""
        return {"ok": False, "reason": self.reason, "message": self.message, **self.details}


class Unavailable(TakebackError):
    """Redis or the app's host is out of reach, so a write may or may not have happened.

    Send the same call again with `request_id`: it is applied at most once.
    """

    def __init__(self, message: str, request_id: str | None = None) -> None:
        super().__init__(message)
        self.request_id = request_id


class FellBehind(TakebackError):
    """A feed's cursor is no longer in the journal. Watch again without one, for a new snapshot."""


class JobFailed(TakebackError):
    """A job ended without an answer."""

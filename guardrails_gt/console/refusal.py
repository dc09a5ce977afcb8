"""Defines the exception that ends a request with a page of explanation."""


class Refusal(Exception):
    """Says why a request can't be met, in words for the person who sent it.

    `cause` is for whoever runs the console.
    """

    def __init__(
        self,
        status: int,
        title: str,
        message: str,
        *,
        link: tuple[str, str] | None = None,
        cause: str = "",
    ) -> None:
        super().__init__(title)
        self.status = status
        self.title = title
        self.message = message
        self.link = link
        self.cause = cause

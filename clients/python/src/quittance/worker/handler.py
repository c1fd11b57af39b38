"""What a worker needs from anything that it serves."""

from typing import ClassVar, Protocol

from ..transport.session import Session
from .job import Job


class Handler(Protocol):
    name: str
    concurrency: int
    is_replayed: ClassVar[bool]
    """Whether the runtime begins its work again at no cost, so that a worker which is stopping need not wait."""

    async def handle(self, job: Job, attempt: str, session: Session) -> object:
        """Does the work. Once cancelled, it must not return or raise until the work has really stopped."""

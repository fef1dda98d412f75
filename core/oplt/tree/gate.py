"""A lock for many readers or one writer. Kernels run without the GIL, so it protects nothing."""

from threading import Lock

from oplt.interrupts import deferred


class _Reading:
    def __init__(self, turn: Lock, room: Lock) -> None:
        self._turn, self._room = turn, room
        self._counting = Lock()
        self._readers = 0

    def __enter__(self) -> None:
        deferred.__enter__()
        with self._turn, self._counting:
            if not self._readers:
                self._room.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._room.release()
        deferred.__exit__()


class _Writing:
    """Writers defer interrupts themselves, over the whole of a change."""

    def __init__(self, turn: Lock, room: Lock) -> None:
        self._turn, self._room = turn, room

    def __enter__(self) -> None:
        with self._turn:
            self._room.acquire()

    def __exit__(self, *_: object) -> None:
        self._room.release()

    def pause(self) -> None:
        """Let waiting readers through. What they read must be whole at this point."""
        self._room.release()
        self.__enter__()


class Gate:
    """Whoever waits for the room holds the turn, so neither side can starve the other."""

    def __init__(self) -> None:
        turn, room = Lock(), Lock()
        self.reading = _Reading(turn, room)
        self.writing = _Writing(turn, room)
        self.is_wanted = turn.locked
        """For the writer: whether anyone is waiting."""

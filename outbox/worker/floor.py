"""Lets a suspect have the whole process to itself, so that a crash proves it guilty."""

from threading import Lock


class Floor:
    def __init__(self) -> None:
        self._lock = Lock()
        self._present: set[object] = set()
        self._reserved_by: object | None = None

    def join(self, loop: object, *, briefly: bool) -> bool:
        """Ask to start ordinary work. Brief work may, while a suspect is waiting anyway."""
        with self._lock:
            if self._reserved_by and not (briefly and self._present - {loop}):
                return False
            self._present.add(loop)
            return True

    def leave(self, loop: object) -> None:
        with self._lock:
            self._present.discard(loop)

    def reserve(self, loop: object) -> bool:
        """Ask for the floor, and return whether it is clear yet."""
        with self._lock:
            self._reserved_by = self._reserved_by or loop
            return self._reserved_by is loop and not self._present

    def give_back(self, loop: object) -> None:
        with self._lock:
            if self._reserved_by is loop:
                self._reserved_by = None

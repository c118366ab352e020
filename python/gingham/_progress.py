import sys
import time

WIDTH = 30


class ProgressBar:
    """Draws on standard error. With `shown` None, only in a terminal and once the work has taken a second."""

    def __init__(self, shown: bool | None) -> None:
        terminal = sys.stderr is not None and sys.stderr.isatty()
        self._due = 0.0 if shown else time.monotonic() + 1 if shown is None and terminal else float("inf")
        self._drawn = False

    def __call__(self, done: int, rows: int) -> None:
        if time.monotonic() >= self._due or (self._drawn and done == rows):
            print(f"\r[{'=' * (done * WIDTH // rows):{WIDTH}}] {done}/{rows}", end="", file=sys.stderr, flush=True)
            self._due = time.monotonic() + 0.1
            self._drawn = True

    def close(self) -> None:
        if self._drawn:
            print(file=sys.stderr)

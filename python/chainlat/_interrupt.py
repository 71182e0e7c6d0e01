"""Lets Ctrl-C, or any signal handler that raises, end a long C call.

Python runs a signal's handler only when the main thread next runs Python code. So the library calls
`check` ten times a second, which does nothing else. An exception cannot pass through C: it waits in
`pending` while the call unwinds, and is raised when that returns.
"""

import threading
from collections.abc import Generator

from ._abi.status import InterruptCheck

pending: list[BaseException] = []


def _catch_handlers() -> Generator[bool, object, None]:
    """A function would be interrupted before it reached `try`. A generator resumes inside it."""
    while True:
        try:
            while True:
                yield bool(pending)
        except GeneratorExit:  # noqa: PERF203
            raise
        except BaseException as error:
            pending.append(error)


_catcher = _catch_handlers()
next(_catcher)
check = InterruptCheck(_catcher.send)


def raise_pending() -> None:
    if pending and threading.current_thread() is threading.main_thread():
        error = pending[0]
        pending.clear()
        raise error

"""A policy that stops a worker at a chosen point of a replay, as `WORKER_FAULT` says."""

import os
import signal
import time


def _signal_self(number):
    os.kill(os.getpid(), number)


def policy(writer, op):
    fault = os.environ.pop("WORKER_FAULT", None)
    if fault == "die before":
        _signal_self(signal.SIGKILL)
    elif fault == "die after":
        from takeback_workers.worker.transitions import Transitions

        Transitions.finish = lambda *_: _signal_self(signal.SIGKILL)
    elif fault == "pause":
        _signal_self(signal.SIGSTOP)
    elif fault == "terminate":
        _signal_self(signal.SIGTERM)
    elif fault == "hang":
        time.sleep(600)
    return True

"""Observing and interrupting network training from hooks, so that no test needs a timer."""

import threading

from cuvee.engine.trainer import Trainer
from cuvee.training.runner import THREAD_NAME_PREFIX

HANG_TIMEOUT_SECONDS = 120


def add_training_hook(monkeypatch, hook):
    """Call `hook` with the number of steps before each run of optimizer steps, on the thread that trains."""
    run_steps = Trainer.run_steps

    def run_hook_and_steps(trainer, data, order, *arguments, **keywords):
        hook(-(-len(order) // trainer.batch_size))
        return run_steps(trainer, data, order, *arguments, **keywords)

    monkeypatch.setattr(Trainer, "run_steps", run_hook_and_steps)


def is_main_thread():
    return threading.current_thread() is threading.main_thread()


def get_runner_threads():
    """Return the live worker threads of any fit or search."""
    return [thread for thread in threading.enumerate() if thread.name.startswith(THREAD_NAME_PREFIX)]

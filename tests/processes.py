"""Fresh processes that start in milliseconds, because the imports are already done."""

import multiprocessing
import os

CONTEXT = multiprocessing.get_context('forkserver')
CONTEXT.set_forkserver_preload(['tests.preload'])


def in_new_process(function, *args, **kwargs):
    """Gives the exit code. The function must live in a module that is not a test module."""
    process = CONTEXT.Process(target=function, args=args, kwargs=kwargs)
    process.start()
    process.join()
    return process.exitcode


def die_at(moment, counter_file, function, *args, **kwargs):
    """Run a function, and kill the process at a numbered moment: a step, or a part of a write."""
    import signal
    from pathlib import Path

    import torch
    from mmengine.optim import OptimWrapper

    count = 0

    def watched(original):
        def call(*inner, **named):
            nonlocal count
            count += 1
            if count == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*inner, **named)

        return call

    def half_save(content, stream):
        save(content, stream)
        stream.flush()
        if count + 1 == moment:
            stream.truncate(stream.tell() // 2)
        watched(lambda: None)()

    save, torch.save = torch.save, half_save
    Path.replace, os.fsync = watched(Path.replace), watched(os.fsync)
    OptimWrapper.step = watched(OptimWrapper.step)
    function(*args, **kwargs)
    counter_file.write_text(str(count))

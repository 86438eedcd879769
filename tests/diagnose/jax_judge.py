"""Ask real JAX which functions it cannot do without. A script, run with JAX on PYTHONPATH.

    jax_judge.py ALTERED_PLUGIN FUNCTION...

It makes each function a stub in turn, and prints what became of JAX's `device_put`, `jit` and copy
back, as JSON. JAX is imported once, and each verdict comes from a fork.
"""

import json
import os
import signal
import sys

os.environ |= {"PJRT_NAMES_AND_LIBRARY_PATHS": f"judged:{sys.argv[1]}", "JAX_PLATFORMS": "judged"}
os.environ |= {"OPENBLAS_NUM_THREADS": "1"}  # No threads before the fork.

import jax
import numpy


def use_jax():
    x = jax.device_put(numpy.arange(6, dtype="float32").reshape(2, 3))
    assert numpy.asarray(jax.jit(lambda a: a @ a.T)(x)).tolist() == [[5, 14], [14, 50]]


def verdict(function):
    if not (child := os.fork()):
        signal.alarm(120)
        os.environ["STUB"] = function
        use_jax()
        sys.exit(0)  # With Python's usual clean-up, in which JAX destroys its client.
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "works", 1: "raises", -signal.SIGALRM: "hangs"}.get(status, "aborts")


print(json.dumps({function: verdict(function) for function in sys.argv[2:]}))

"""Runs the command in a fork of a process that has imported only what nearly every command does.

Those imports are most of a short command's time. Whatever is imported on demand still is, and the interpreter ends
as it would have.
"""

import atexit
import json
import os
import runpy
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_IDLE = defaultdict(list)


def run(arguments, timeout):
    """The exit status, the output and the errors."""
    idle = _IDLE[frozenset(each for each in os.environ.items() if each[0].startswith(READ_AT_START))]
    try:
        launcher = idle.pop()
    except IndexError:
        launcher = subprocess.Popen([sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(launcher.communicate)
    with TemporaryDirectory() as folder:
        outputs = [str(Path(folder, name)) for name in ("out", "err")]
        launcher.stdin.write(json.dumps([arguments, dict(os.environ), os.getcwd(), outputs, timeout]).encode() + b"\n")
        launcher.stdin.flush()
        code = int(launcher.stdout.readline())
        idle.append(launcher)
        return code, *(Path(name).read_text() for name in outputs)


def _serve():
    """Returns only in a fork, with the request that it is for."""
    import sqlpipe.api
    import sqlpipe.cli  # noqa: F401

    for line in sys.stdin:
        *request, timeout = json.loads(line)
        if not (child := os.fork()):
            return request
        signal.signal(signal.SIGALRM, lambda *_, child=child: os.kill(child, signal.SIGKILL))
        signal.alarm(timeout)
        status = os.waitpid(child, 0)[1]
        signal.alarm(0)
        print(os.waitstatus_to_exitcode(status), flush=True)
    sys.exit()


def _become(arguments, environment, folder, outputs):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for number, name in enumerate([os.devnull, *outputs]):
        with open(name, "wb" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv[1:] = arguments
    runpy.run_module("sqlpipe", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _become(*_serve())

"""python -m detshim is the detshim command."""

import os
import signal
import sys

from detshim._command import path_of_command

if __name__ == "__main__":
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(path_of_command(), ["detshim", *sys.argv[1:]])

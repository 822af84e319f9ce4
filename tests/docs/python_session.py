"""Runs the Python blocks of a page in one namespace, for run_page.py.

Each line of standard input is the path of a block. Its output goes to that path without the
suffix, and then its exit status to standard output.
"""

import contextlib
import sys
import traceback
from pathlib import Path

namespace = {"__name__": "__main__"}
for line in sys.stdin:
    path, status = Path(line.rstrip("\n")), 0
    with path.with_suffix("").open("w") as output, contextlib.redirect_stdout(output):
        try:
            exec(compile(path.read_text(), path, "exec"), namespace)
        except BaseException:
            traceback.print_exc(file=output)
            status = 1
    print(status, flush=True)

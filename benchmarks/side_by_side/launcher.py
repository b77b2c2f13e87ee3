"""Usage: launcher.py CORES COMMAND... It prints the status, wall and CPU seconds, and peak MiB."""

import json
import os
import resource
import subprocess
import sys
import time

if cores := int(sys.argv[1]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
started_s = time.monotonic()
status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
wall_s, usage = time.monotonic() - started_s, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([status, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]))

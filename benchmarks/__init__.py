"""`make bench`: every workload beside its floor and its peers. docs/performance.md has the method."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Workloads start the servers that the tests do.
sys.path.append(str(ROOT / "tests"))

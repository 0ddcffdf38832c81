import os
import resource
import sys
import tempfile
from importlib import import_module

NAMES = [
    "runners",
    "commands",
    "tools",
    "startup",
    "ask",
    "takeover",
    "handover",
    "continuing",
    "snapshots",
    "trees",
    "steps",
    "outputs",
    "templates",
    "failover",
    "hub",
    "machines",
    "crowd",
]

hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 20_000), hard))

with tempfile.TemporaryDirectory() as home:
    # None of the user's settings is read, and none of their files written.
    for name in [name for name in os.environ if name.startswith(("XDG_", "JUNCTION_"))]:
        del os.environ[name]
    os.environ["HOME"] = home
    for name in sys.argv[1:] or NAMES:
        print(f"\n{name}", flush=True)
        import_module(f"benchmarks.{name}").main()

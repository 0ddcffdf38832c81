import os
import resource
import sys
import tempfile
from importlib import import_module

GROUPS = {
    "runs": ["runners", "commands", "startup", "snapshots", "trees", "steps", "outputs", "templates"],
    "agents": ["ask", "takeover", "handover", "continuing", "failover"],
    "hubs": ["hub", "tools", "machines", "crowd"],
}
MODULES = {name: f"benchmarks.{group}.{name}" for group, names in GROUPS.items() for name in names}

hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 20_000), hard))

with tempfile.TemporaryDirectory() as home:
    # None of the user's settings is read, and none of their files written.
    for name in [name for name in os.environ if name.startswith(("XDG_", "JUNCTION_"))]:
        del os.environ[name]
    os.environ["HOME"] = home
    for name in sys.argv[1:] or MODULES:
        print(f"\n{name}", flush=True)
        import_module(MODULES[name]).main()

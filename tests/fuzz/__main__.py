"""``python -m tests.fuzz [--seconds N] [TARGET]``: coverage-guided fuzzing with atheris."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "fuzz"


def fuzz(name, seconds, scratch):
    import atheris

    corpus = CACHE / name
    corpus.mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={seconds}", "-max_len=512", "-len_control=0", "-timeout=20"]
    flags += ["-rss_limit_mb=300", "-print_final_stats=1", f"-artifact_prefix={CACHE}/{name}-"]
    # A command's module is imported at its first use, so this lasts through the run.
    with atheris.instrument_imports(include=["qey"]):
        from tests.fuzz.registry import TARGETS

        atheris.Setup([sys.argv[0], str(corpus), *flags], TARGETS[name](scratch))
        atheris.Fuzz()


parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
parser.add_argument("target", nargs="?", help="by default, each in turn")
parser.add_argument("--seconds", type=int, default=600, help="for each target")
parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
args = parser.parse_args()
if args.scratch:
    fuzz(args.target, args.seconds, args.scratch)

from tests.fuzz.registry import TARGETS  # noqa: E402 - the fuzzer must be the first to import it

if args.target not in (None, *TARGETS):
    parser.error(f"the targets are {', '.join(TARGETS)}")

# The fuzzer ends its process, so each target gets one. Stores live in memory where they can.
for name in [args.target] if args.target else TARGETS:
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if Path("/dev/shm").is_dir() else None
    ) as scratch:
        command = [sys.executable, "-m", "tests.fuzz", name, "--seconds", str(args.seconds)]
        if status := subprocess.call([*command, "--scratch", scratch]):
            sys.exit(status)

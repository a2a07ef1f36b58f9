"""Runs a script or a module with fastw2v in place of gensim's embedding models."""

import argparse
import os
import runpy
import sys

from fastw2v.compat import patch_gensim


def main() -> None:
    """Patches gensim, and runs the target as `python` would."""
    parser = argparse.ArgumentParser(prog="python -m fastw2v.compat", description=__doc__)
    parser.add_argument("-m", action="store_true", help="run a module, not a file")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.m and not os.path.exists(options.script):
        parser.error(f"{options.script}: no such file")
    if not options.m:
        sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(options.script))]
    patch_gensim()
    sys.argv = sys.argv[sys.argv.index(options.script, 1) :]
    if options.m:
        runpy.run_module(options.script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(options.script, run_name="__main__")


if __name__ == "__main__":
    main()

"""Writes the script of ``qey completion``, which starts no Python at each press of Tab."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import shtab

SHELLS = ("bash", "zsh", "fish")


def script(parser: argparse.ArgumentParser, shell: Literal["bash", "zsh", "fish"]) -> str:
    for each in parsers(parser):
        for action in each._actions:
            if action.type is Path or action.metavar in ("FILE", "DIR"):
                vars(action)["complete"] = shtab.FILE
    return shtab.complete(parser, shell)


def parsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """Yield this parser, and those of all commands below it."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for below in action.choices.values():
                yield from parsers(below)

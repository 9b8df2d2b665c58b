"""The `quadrat` command. Each subcommand imports what it needs, so that none pays for another."""

import argparse
import gc
import os
import sys
from pathlib import Path
from typing import NoReturn

from quadrat.base.errors import QuadratError
from quadrat.stages.catalogue import STAGES

CONFIGS = (Path("config.yaml"), Path("config.yml"), Path("config/config.yaml"))
INTERRUPTED = 130
"""The exit status that shells give for Ctrl-C."""


def _cores(text: str) -> int | None:
    if text == "all":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, or all, not '{text}'")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="quadrat", description="Community tests and association networks from raw survey tables."
    )
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    init = commands.add_parser("init", help="write a config for your tables, or copy an example")
    init.add_argument("survey", nargs="?", type=Path, metavar="SURVEY", help="the table of species at sites")
    init.add_argument("sites", nargs="?", type=Path, metavar="SITES", help="the table of the sites' covariates")
    init.add_argument("--traits", type=Path, metavar="FILE", help="the table of the species' traits")
    init.add_argument("--taxonomy", type=Path, metavar="FILE", help="the table of the species' lineages")
    init.add_argument("--example", nargs="?", const="mites", metavar="NAME", help="copy an example (default: mites)")
    init.add_argument("--config", type=Path, default=CONFIGS[0], metavar="FILE", help="default: %(default)s")

    check = commands.add_parser("check", help="validate, and show how the tables and the design were understood")
    run = commands.add_parser(
        "run", help="bring the results up to date", epilog="Options after -- go to Snakemake, as in: -- --dry-run"
    )
    for command in (check, run):
        command.add_argument("config", nargs="?", type=Path, metavar="CONFIG", help=f"default: {CONFIGS[0]}")
    stages = f"run only this stage and what it needs; may be repeated: {', '.join(STAGES)}"
    run.add_argument("--stage", action="append", default=[], metavar="NAME", help=stages)
    run.add_argument("--out", type=Path, default=Path("results"), metavar="DIR", help="default: %(default)s")
    run.add_argument("--cores", type=_cores, metavar="N", help="processors to use on this machine (default: all)")
    run.add_argument("--slurm", action="store_true", help="send the long jobs to a SLURM cluster")
    return parser


def _init(arguments: argparse.Namespace) -> str:
    if (arguments.example is None) == (arguments.survey is None):
        raise QuadratError("Name a table, as in `quadrat init SURVEY [SITES]`, or else use `quadrat init --example`.")
    if arguments.example is not None:
        from quadrat.launcher.commands.example import copy_example

        return copy_example(arguments.example, arguments.config)
    from quadrat.launcher.commands.init import init

    return init(arguments.survey, arguments.sites, arguments.config, arguments.traits, arguments.taxonomy)


def _dispatch(words: list[str]) -> None:
    end = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    parser = _parser()
    arguments = parser.parse_args(words[:end])
    config = getattr(arguments, "config", None) or next(filter(Path.exists, CONFIGS), CONFIGS[0])
    if arguments.version:
        from importlib.metadata import version

        print(f"quadrat {version('quadrat')}")
    elif arguments.command == "init":
        print(_init(arguments))
    elif arguments.command == "check":
        from quadrat.launcher.commands.check import check

        for report in check(config):
            print(report)
    elif arguments.command == "run":
        gc.disable()  # Imports make no garbage, and collecting it takes a fifth of their time.
        from quadrat.launcher.commands.run import run

        gc.freeze()
        gc.enable()
        run(config, arguments.stage, arguments.out, arguments.cores, arguments.slurm, words[end + 1 :])
    else:
        parser.print_help()


def command(words: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        _dispatch(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nInterrupted. The same command finishes the work.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return 1
    except OSError as error:
        problem = f"{error}. Check the path, its permissions and the free space."
    except QuadratError as error:
        problem = str(error)
    else:
        return 0
    sys.stdout.flush()
    print(problem, file=sys.stderr)
    return 1


def main() -> NoReturn:
    status = command(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)  # Snakemake leaves a timer running, which a normal exit would wait a second for.

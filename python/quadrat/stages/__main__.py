"""The command that every rule calls: one function of one stage, with the settings in its first input."""

import argparse
import gc
import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.stages import FAULT, PROBLEM, PROGRESS

# The core has its own threads. One thread here also makes sums, and so the results' bytes, independent of their number.
ONE_THREAD = ("OMP", "OPENBLAS", "GOTO", "MKL", "NUMEXPR")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m quadrat.stages", description=__doc__)
    parser.add_argument("function", help="run, run_shard or draw")
    parser.add_argument("inputs", nargs="+", type=Path, help="ANALYSIS/work/settings/STAGE/KEY.json, then the others")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--shard", type=int, default=0)
    parser.add_argument("--parent", type=int, default=os.getppid(), help="the process to end with")
    parser.add_argument("--tables", type=Path, help="the folder that the config's paths start from")
    return parser.parse_args()


def _end_with_parent(parent: int) -> None:
    """Leave no job at work once Snakemake has been killed."""
    while os.getppid() == parent:
        time.sleep(0.2)  # Sooner than a new run can start.
    os._exit(1)


def _perform(arguments: argparse.Namespace) -> None:
    inputs = [path.resolve() for path in arguments.inputs]
    dates = {path: path.stat().st_mtime_ns for path in inputs}
    record = json.loads(inputs[0].read_bytes())
    threads = min(arguments.threads, int(os.environ.get("SLURM_CPUS_PER_TASK", arguments.threads)))

    gc.disable()  # Imports make no garbage, and collecting it takes a fifth of their time.
    from quadrat.stages.job import Job

    stage, folder = inputs[0].parent.name, inputs[0].parents[3]
    module = import_module(f"quadrat.stages.{stage}")
    gc.freeze()
    gc.enable()

    if arguments.tables:
        os.chdir(arguments.tables)
    job = Job(stage, folder, record["settings"], record.get("seed", 0), threads, arguments.shard, dates)
    getattr(module, arguments.function)(job)


def main() -> int:
    arguments = _arguments()
    os.environ.update({f"{library}_NUM_THREADS": "1" for library in ONE_THREAD}, VECLIB_MAXIMUM_THREADS="1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, args=[arguments.parent], daemon=True).start()
    log = logging.getLogger("quadrat")
    log.setLevel(logging.INFO)
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter(f"{PROGRESS}%(message)s"))
    try:
        _perform(arguments)
    except KeyboardInterrupt:
        problem = "Interrupted. Run the same command again to finish the work."
    except MemoryError:
        problem = "Out of memory. Give the job more, or leave out rare species with survey.min_sites."
    except OSError as error:
        problem = f"{error}. Once that is mended, the same command finishes the work."
    except QuadratError as error:
        problem = str(error)
    except Exception as error:
        traceback.print_exc()
        print(f"{FAULT}{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    else:
        return 0
    print(f"{PROBLEM}{problem}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Every file is closed by now; unloading pandas would add a tenth of a second to each job.

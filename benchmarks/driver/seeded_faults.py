"""Injects seeded faults into sweeps on three real Ray nodes, and compares each export with one
node's. The sweeps draw from replicas of a stand-in server and of a stand-in generator, unless they
grade --recorded samples. Each seed has a cluster of its own, and they run side by side.
It needs root, and tests/ on PYTHONPATH."""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from faults import FAULTS, WORKERS, ClusterSweep, export_from_one_node, write_inputs
from helpers import wait_until
from lab import opened_lab, why_no_lab
from model_faults import MODEL_FAULTS, ModelSweep, export_beside_the_driver, write_sweep

RECORDED_DRAWS, LIVE_DRAWS = 1500, 250  # The latter for each of two arms.
LAST_SHARE = 0.85  # Of a sweep. A fault near its end would meet an idle cluster.
MOST_RECOVERY_SECONDS = 30
HANG_SECONDS = 12


def inject(flags: argparse.Namespace, seed: int, expected: Path) -> tuple[Counter, Counter, list]:
    """The faults of the sweeps that ended, what went wrong in them, and the times to recover."""
    kinds = [f.__name__ for f in FAULTS] if flags.recorded else Counter(MODEL_FAULTS).elements()
    kinds = [kind for kind in kinds if not flags.only or kind in flags.only]
    every = [*itertools.islice(itertools.cycle(kinds), flags.faults)]
    waiting = every[flags.seeds.index(seed) :: len(flags.seeds)]
    random.Random(seed).shuffle(waiting)
    deadline = time.monotonic() + 60 * flags.minutes
    done, wrong, recoveries = Counter(), Counter(), []
    with opened_lab() as lab:
        if flags.recorded:
            command, kind_of_sweep = write_inputs(lab.folder, RECORDED_DRAWS), ClusterSweep
        else:
            command = write_sweep(lab.folder, LIVE_DRAWS, request_timeout=HANG_SECONDS)
            kind_of_sweep, lab.gpus = ModelSweep, 2
        lab.start_head()
        for name in WORKERS:
            lab.start_worker(name)
        wait_until(lambda: all("Joined" in lab[name].log.read_text() for name in WORKERS), 600)
        for number, sandbox in enumerate(itertools.cycle(flags.sandboxes), 1):
            sweep, faults = kind_of_sweep(lab, command, sandbox, f"{seed} {number}"), Counter()
            try:
                sweep.wait_for_work_on(*WORKERS)
                while waiting and (status := sweep.status()).done < LAST_SHARE * status.total:
                    assert not sweep.is_over()
                    fault, began = waiting.pop(), time.monotonic()
                    getattr(sweep, fault)()
                    faults[fault] += 1
                    print(f"  Seed {seed}: {fault}, {time.monotonic() - began:.0f} s", flush=True)
                    if time.monotonic() > deadline:
                        waiting.clear()
                export = sweep.finish()
            except Exception:
                print(f"Seed {seed}, sweep {number} BROKE OFF.\n{traceback.format_exc()}")
                for host in lab.hosts.values():
                    print(f"== {host.name}\n{host.log.read_text()[-4000:]}", flush=True)
                wrong["sweeps that broke off"] += 1
                break
            wait_until(expected.exists, 1800)
            is_same = export == json.loads(expected.read_text())
            again = len(getattr(sweep, "asked_again", ()))
            wrong["exports that differ"] += not is_same
            wrong["stored replies asked again"] += again
            done += faults
            recoveries += sweep.recoveries
            print(
                f"Seed {seed}, sweep {number} ({sandbox}), {faults.total()} faults: the export is "
                f"{'the same' if is_same else 'DIFFERENT'}, stored replies asked again: {again}",
                flush=True,
            )
            if not waiting:
                break
        strays = sum(host.attempts_to_leave() for host in lab.hosts.values())
        wrong["attempts to leave the test network"] += strays
    return done, wrong, recoveries


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=300, help="over all seeds")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sandboxes", nargs="+", choices=["docker", "native"], default=["native"])
    parser.add_argument("--only", nargs="+", choices=MODEL_FAULTS)
    parser.add_argument("--minutes", type=float, default=1e6, help="after which no fault begins")
    parser.add_argument("--recorded", action="store_true")
    flags = parser.parse_args()
    if why := why_no_lab():
        parser.error(why)
    if "docker" in flags.sandboxes and len(flags.seeds) > 1:
        parser.error("clusters cannot tell their containers apart. Give one seed, or only native")
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(len(flags.seeds)) as pool:
        folder = Path(name)
        runs = [pool.submit(inject, flags, seed, folder / "expected") for seed in flags.seeds]
        if flags.recorded:
            export = export_from_one_node(write_inputs(folder, RECORDED_DRAWS), folder / "one")
        else:
            export = export_beside_the_driver(folder / "one", LIVE_DRAWS)
            print(f"On one node: {dict(Counter(row['verdict'] for row in export))}", flush=True)
        (folder / "draft").write_text(json.dumps(export))
        (folder / "draft").rename(folder / "expected")
        done, wrong, recoveries = Counter(), Counter(), []
        for its_faults, its_wrongs, its_recoveries in (run.result() for run in runs):
            done += its_faults
            wrong.update(its_wrongs)
            recoveries += its_recoveries
    print(f"{done.total()} faults: {dict(sorted(done.items()))}")
    print(f"What went wrong: {dict(wrong)}")
    if recoveries:
        print(f"Longest recovery, of {len(recoveries)}: {max(recoveries):.1f} s")
    return int(any(wrong.values()) or max(recoveries, default=0) > MOST_RECOVERY_SECONDS)


if __name__ == "__main__":
    sys.exit(main())

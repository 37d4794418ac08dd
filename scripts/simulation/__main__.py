"""Run the simulation of docs/simulation.md, or replay one of its schedules call by call."""

import argparse
import sys
import time

from simulation.cases import SMALL
from simulation.mutants import PARTS, without
from simulation.schedules import CHAIN_EVERY, Failed, Simulator, simulator

_REPORT_EVERY = 10_000


def _search(runner: Simulator, options: argparse.Namespace) -> None:
    started = time.process_time()
    span = range(options.first, options.first + options.count)
    seeds = [seed for seed in span if options.chains in (None, seed % CHAIN_EVERY == 0)]
    if options.first == 0 and not options.chains:
        for name, small in SMALL.items():
            runner.enumerate(name, small.depth + options.deeper)
        print(f"enumerated {runner.tally['schedules']:,} schedules of {len(SMALL)} small cases", flush=True)
    for done, seed in enumerate(seeds, 1):
        try:
            runner.sample(seed)
        except Failed as failure:
            if not options.keep_going:
                raise
            print(failure, flush=True)
            runner.tally["failures"] += 1
        if done % _REPORT_EVERY == 0 or done == len(seeds):
            spent = time.process_time() - started
            print(f"sampled {done:,} schedules, seeds {seeds[0]} to {seed}; {spent:.0f} s of CPU", flush=True)
    print(", ".join(f"{name}: {number:,}" for name, number in runner.tally.most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/simulate", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1_000_000, help="seeds to sample")
    parser.add_argument(
        "--first", type=int, default=0, metavar="SEED", help="the first seed; the small cases go with seed 0"
    )
    parser.add_argument(
        "--chains",
        action=argparse.BooleanOptionalAction,
        help="only the seeds that drop outputs, or only the others",
    )
    parser.add_argument("--keep-going", action="store_true", help="print each failure, and go on")
    parser.add_argument("--deeper", type=int, default=0, metavar="N", help="more deviations in small cases")
    parser.add_argument("--replay", metavar="SEED", help="show the schedule that a failure named")
    parser.add_argument("--without", choices=PARTS, help="take a part out of the protocol, and see it fail")
    options = parser.parse_args()
    with without(options.without), simulator() as runner:
        try:
            if options.replay:
                runner.say = print
                runner.replay(options.replay)
            else:
                _search(runner, options)
        except Failed as failure:
            sys.exit(f"{failure}{f' --without {options.without}' * bool(options.without)}")
    if runner.tally["failures"]:
        sys.exit("Promises were broken.")
    print("No promise was broken.")


if __name__ == "__main__":
    main()

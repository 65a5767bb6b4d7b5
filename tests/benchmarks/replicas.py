"""Times replicas against real NATS servers on loopback, by the clock and in CPU time.

python -m tests.benchmarks.replicas [--servers 3] [--people 100000] [JOB...]
"""

import argparse
import os
import statistics
import time
from pathlib import Path

from fpd.evaluation.fill import Fill
from tests.benchmarks.synthetic_gallery import write_gallery
from tests.replication.site import Site, until
from tests.service.rig import new_impression

REPLICAS = 20
ROUNDS = 6
TOUCHES = 10  # in each round and state
PATIENCE_S = 1800


def cpu_s(*pids):
    fields = [Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def servers_cpu_s(site):
    return cpu_s(*(server.process.pid for server in site.servers))


def withdrawal_s(hub, replica, person):
    """From the request at the primary until the replica has the suspension."""
    started = time.monotonic()
    hub.client.suspend(person)
    until(lambda: replica.client.person(person).suspended, every_s=0.002)
    return time.monotonic() - started


def spread(seconds):
    return f"median {1000 * statistics.median(seconds):.0f} ms, longest {1000 * max(seconds):.0f} ms"


def fill(site, people):
    """A gallery joins, a new replica gets it, and suspensions overtake a second sending of it all."""
    hub = site.board("hub", "primary", has_links=False)
    write_gallery(hub.gallery, Fill(people))
    started = time.monotonic()
    hub.up()
    until(lambda: not hub.site.behind and not hub.site.problem, PATIENCE_S, every_s=2)
    sent_s = servers_cpu_s(site)
    print(
        f"{people:,} people are in NATS after {time.monotonic() - started:.0f} s "
        f"(CPU: primary {cpu_s(hub.matcher.pid):.0f} s, NATS {sent_s:.0f} s)"
    )
    started = time.monotonic()
    gate = site.board("gate", has_links=False).up()
    until(lambda: hub.site.replicas and not hub.site.replicas[0].behind, PATIENCE_S, every_s=2)
    ready_s = time.monotonic() - started
    assert gate.client.status().gallery.templates == people and not gate.site.out_of_date
    print(
        f"A new replica has them after {ready_s:.0f} s "
        f"(CPU: replica {cpu_s(gate.matcher.pid):.0f} s, NATS {servers_cpu_s(site) - sent_s:.0f} s)"
    )
    print("A suspension:", spread([withdrawal_s(hub, gate, f"person {number}") for number in range(20)]))
    gate.down(kill=False)
    hub.down(kill=False)
    key = site.new_key("second.key")
    hub.up(site_key=key)
    gate.up(site_key=key)
    until(lambda: not gate.site.problem, every_s=0.5)
    times = []
    while hub.site.behind and len(times) < 50:
        times.append(withdrawal_s(hub, gate, f"person {people - 1 - len(times)}"))
        time.sleep(0.5)
    if times:
        print("A suspension while all is sent again:", spread(times))


def many(site, people):
    hub = site.board("hub", "primary", has_links=False).up()
    replicas = [site.board(f"door-{number}", has_links=False).up() for number in range(REPLICAS)]
    hub.enrol("alice", "L1")
    for number in range(20):
        hub.client.edit(f"person {number}", name="Somebody")
    site.settle(hub, *replicas)
    times = []
    for number in range(20):  # by the replicas' audit logs, since asking twenty would take longer
        started = time.time()
        hub.client.suspend(f"person {number}")
        time.sleep(1)
        site.settle(hub, *replicas)
        times.append(max(each.client.latest_audit(limit=1)[0].time for each in replicas) - started)
    print(f"A suspension reaches the last of {REPLICAS} replicas:", spread(times))
    pids = hub.matcher.pid, replicas[0].matcher.pid
    before = [cpu_s(pid) for pid in pids]
    time.sleep(20)
    primary, replica = ((cpu_s(pid) - earlier) / 20 for pid, earlier in zip(pids, before, strict=True))
    print(f"Idle, of one core: the primary {primary:.1%}, a replica {replica:.1%}")


def touch(site, people):
    """The states take turns, so that a busy machine slows each alike."""
    hub = site.board("hub", "primary").up()
    gate = site.board("gate").up()
    hub.enrol("alice", "L1")
    times = {"up": [], "stopped": [], "silent": []}

    def touch_some(state):
        for impression in [new_impression("L1") for _ in range(TOUCHES)]:
            time.sleep(0.15)
            started = time.monotonic()
            gate.reader.touch("L1", impression)
            times[state].append(time.monotonic() - started)

    for _ in range(ROUNDS):
        site.settle(hub, gate)
        touch_some("up")
        gate.cut()
        touch_some("silent")
        gate.mend()
        for server in site.servers:
            server.stop()
        touch_some("stopped")
        for server in site.servers:
            server.start()
    medians = (f"{state} {1000 * statistics.median(each):.1f} ms" for state, each in times.items())
    print("From a reader's report to its answer, with NATS", ", ".join(medians))


JOBS = {"fill": fill, "many": many, "touch": touch}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--servers", type=int, default=1)
    parser.add_argument("--people", type=int, default=100_000)
    options = parser.parse_args()
    for job in options.jobs or JOBS:
        with Site(options.servers) as site:
            JOBS[job](site, options.people)


if __name__ == "__main__":
    main()

"""Print simulated counters and jobs for the site in simulated.ini. The output depends only on the current time."""

import math
import random
import time

COMPUTING_SERVICE_ID = "urn:glue2:ce.example.org"
STORAGE_SERVICE_ID = "urn:glue2:se.example.org"
SLOTS_BY_QUEUE = {"short": 1024, "long": 2560, "gpu": 512}
GIGABYTES_BY_SHARE = {"data": 1_800_000, "scratch": 200_000}
SLOTS_PER_JOB = 128


def print_section(class_name: str, entity_id: str, **attributes: object) -> None:
    print(f"[{class_name}]")
    print(f"ID = {entity_id}")
    for name, value in attributes.items():
        print(f"{name} = {value}")
    print()


def print_queue(name: str, slots: int, now: float) -> list[str]:
    """Print the jobs and the share of the queue `name`, and return the states of the jobs.

    Each job index repeats a cycle of fixed length, in which a new job waits for a quarter of the time and then runs.
    """
    share_id = f"{COMPUTING_SERVICE_ID}/share/{name}"
    states = []
    for index in range(slots // SLOTS_PER_JOB):
        cycle_seconds = random.Random(f"{name}/{index}").uniform(40, 160)
        cycle_number, progress = divmod(now / cycle_seconds, 1)
        state = "bes:pending" if progress < 0.25 else "bes:running"
        states.append(state)
        print_section(
            "ComputingActivity",
            f"{COMPUTING_SERVICE_ID}/job/{name}-{index}-{cycle_number:.0f}",
            Name=f"simulated-{name}-{index}",
            State=state,
            Owner="/DC=org/DC=example/CN=Demo user",
            RequestedSlots=SLOTS_PER_JOB,
            ShareID=share_id,
        )
    running_count = states.count("bes:running")
    waiting_count = states.count("bes:pending")
    used_slots = running_count * SLOTS_PER_JOB
    print_section(
        "ComputingShare",
        share_id,
        RunningJobs=running_count,
        WaitingJobs=waiting_count,
        UsedSlots=used_slots,
        FreeSlots=slots - used_slots,
        EstimatedAverageWaitingTime=90 * waiting_count,
    )
    return states


def print_capacity(name: str, total_gigabytes: int, now: float) -> None:
    """Print the capacity of the storage share `name`. Its usage follows a sine wave, in steps of 30 seconds."""
    share_id = f"{STORAGE_SERVICE_ID}/share/{name}"
    used_fraction = 0.65 + 0.1 * math.sin(now // 30 / 10 + len(name))
    used_gigabytes = round(total_gigabytes * used_fraction)
    print_section(
        "StorageShareCapacity",
        f"{share_id}/capacity",
        Type="online",
        TotalSize=total_gigabytes,
        UsedSize=used_gigabytes,
        FreeSize=total_gigabytes - used_gigabytes,
        ShareID=share_id,
    )


def main() -> None:
    now = time.time()
    states = []
    for name, slots in SLOTS_BY_QUEUE.items():
        states += print_queue(name, slots, now)
    print_section(
        "ComputingService",
        COMPUTING_SERVICE_ID,
        RunningJobs=states.count("bes:running"),
        WaitingJobs=states.count("bes:pending"),
    )
    for name, total_gigabytes in GIGABYTES_BY_SHARE.items():
        print_capacity(name, total_gigabytes, now)


if __name__ == "__main__":
    main()

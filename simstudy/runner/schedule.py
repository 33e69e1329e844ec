"""Share the missing replicates among workers, and recover the work that a worker loses."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import pairwise

import pyarrow as pa

from simstudy.runner.parcel import Outcome, Parcel
from simstudy.runner.replicate import Task
from simstudy.runner.study import DRAW
from simstudy.runner.workers import Pool, WorkerLost
from simstudy.storage.blocks import Block, Incident, StoredBlock, merge

_BLOCK_SECONDS = 4.0  # what a kill can lose per worker; less makes the files a large overhead
_BLOCK_ROWS = 200_000
_NOTHING = Task(1, 0, ())


def missing_tasks(stored: Mapping[str, Sequence[StoredBlock]], last: int) -> list[Task]:
    """Replicates 1 to ``last`` in stretches that lack the same methods."""
    changes: dict[int, Counter[str]] = {1: Counter(), last + 1: Counter()}
    for method, blocks in stored.items():
        for block in blocks:
            changes.setdefault(min(block.first, last + 1), Counter())[method] += 1
            changes.setdefault(min(block.last + 1, last + 1), Counter())[method] -= 1
    tasks: list[Task] = []
    present: Counter[str] = Counter()
    for first, after in pairwise(sorted(changes)):
        present.update(changes[first])
        methods = tuple(method for method in stored if not present[method])
        if tasks and tasks[-1].methods == methods:
            first = tasks.pop().first
        tasks.append(Task(first, after - 1, methods))
    return [task for task in tasks if task.methods]


class Scheduler:
    """Runs tasks in blocks of a few seconds, and hands each outcome to ``store``."""

    def __init__(
        self,
        pool: Pool,
        parcel: Parcel,
        time_limit: float | None,
        store: Callable[[Task, Outcome], None],
    ) -> None:
        self._pool, self._parcel, self._time_limit, self._store = pool, parcel, time_limit, store
        self._lock = threading.Lock()
        self._stopped = False
        self._waiting: deque[Task] = deque()
        self._lost: deque[Task] = deque()
        self._size = 1
        self._least = 1

    def run(self, tasks: Sequence[Task]) -> None:
        """Compute and store every task. An error or an interrupt stops all slots."""
        self._waiting.extend(tasks)
        slots = min(self._pool.size, sum(len(task.replicates) for task in tasks))
        self._in_slots(self._work, slots)
        # A crash is blamed on a method only where no other task can have caused it.
        self._in_slots(self._recover, min(slots if self._pool.isolated else 1, len(self._lost)))

    def _in_slots(self, loop: Callable[[int], None], slots: int) -> None:
        if slots <= 1:
            return loop(0) if slots else None
        with ThreadPoolExecutor(slots) as threads:
            futures = {threads.submit(loop, slot) for slot in range(slots)}
            try:
                while futures:  # short waits, since Windows cannot interrupt a long one
                    done, futures = wait(futures, 0.2, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except KeyboardInterrupt:
                self._stopped = True
                self._pool.close()
                raise
            finally:
                self._stopped = bool(futures) or self._stopped
        return None

    def _next(self) -> Task | None:
        with self._lock:
            if self._stopped or not self._waiting:
                return None
            # Blocks shrink towards the end, so that all workers finish together.
            left = sum(len(task.replicates) for task in self._waiting)
            share = left if self._pool.size == 1 else left // (2 * self._pool.size)
            size = min(self._size, max(self._least, share))
            task = self._waiting.popleft()
            if len(task.replicates) > size:
                self._waiting.appendleft(Task(task.first + size, task.last, task.methods))
            return Task(task.first, min(task.last, task.first + size - 1), task.methods)

    def _work(self, slot: int) -> None:
        while task := self._next():
            try:
                outcome = self._pool.call(slot, self._parcel, task)
            except WorkerLost:
                self._lost.append(task)
                self._warm_up(slot)
                continue
            self._store(task, outcome)
            count = len(task.replicates)
            fitting = _BLOCK_SECONDS * count / max(outcome.seconds, 1e-6)
            rows = max(1, sum(block.most_rows for block in outcome.blocks))
            self._size = max(1, int(min(fitting, 4 * max(count, self._size), _BLOCK_ROWS / rows)))
            self._least = max(1, int(fitting / 40))

    def _warm_up(self, slot: int) -> None:
        """Wait until the slot has a worker that has loaded the study."""
        for _ in range(3):
            if self._stopped:
                raise WorkerLost
            try:
                self._pool.call(slot, self._parcel, _NOTHING)
            except WorkerLost:
                continue
            return
        raise ChildProcessError("Workers die before they begin. backend=serial may show why")

    def _recover(self, slot: int) -> None:
        while True:
            with self._lock:
                if self._stopped or not self._lost:
                    return
                task = self._lost.popleft()
            blocks = [
                merge([self._alone(slot, replicate, method) for replicate in task.replicates])
                for method in task.methods
            ]
            self._store(task, Outcome(blocks, 0.0, frozenset()))

    def _alone(self, slot: int, replicate: int, method: str) -> Block:
        """One method on one replicate; a failure if its worker dies twice, or runs out of time."""
        incident = Incident(replicate, method, "crash", "Crashed its worker process repeatedly.")
        for _ in range(2):
            start = time.monotonic()
            try:
                task = Task(replicate, replicate, (method,))
                return self._pool.call(slot, self._parcel, task).blocks[0]
            except WorkerLost:
                seconds = time.monotonic() - start
                self._warm_up(slot)
            if self._time_limit is not None and seconds >= self._time_limit:
                message = f"Passed the time limit of {self._time_limit:g} s."
                incident = Incident(replicate, method, "timeout", message)
                break
        try:
            self._pool.call(slot, self._parcel, Task(replicate, replicate, ()))
        except WorkerLost:
            self._warm_up(slot)
            incident = Incident(replicate, DRAW, "crash", "Crashed its worker process repeatedly.")
        empty = pa.table({"replicate": pa.array([], pa.int64())})
        return Block(method, replicate, replicate, empty, (incident,), 0)

"""The one scheduler. It knows order and parallelism, and nothing about what a step does."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from graphlib import TopologicalSorter
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


def run_graph(needs: Mapping[str, Collection[str]], run: Callable[[str], None], workers: int) -> None:
    """Runs each name after those it needs, at most `workers` at once."""
    order = {name: index for index, name in enumerate(needs)}
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    ready: deque[str] = deque()
    running: dict[Future[None], str] = {}
    finished: SimpleQueue[Future[None]] = SimpleQueue()
    with ExitStack() as stack:
        pool = None
        while sorter.is_active():
            ready.extend(sorted(sorter.get_ready(), key=order.__getitem__))
            if not running and (len(ready) == 1 or workers == 1):
                # A chain runs in this thread: handing a step over would cost more than most steps do.
                run(name := ready.popleft())
            else:
                pool = pool or stack.enter_context(ThreadPoolExecutor(workers))
                while ready:
                    future = pool.submit(run, ready[0])
                    running[future] = ready.popleft()
                    future.add_done_callback(finished.put)
                future = finished.get()
                future.result()
                name = running.pop(future)
            sorter.done(name)


def run_each(items: Iterator[T], run: Callable[[T], None], workers: int) -> None:
    """Runs every item, at most `workers` at once, taking each from the iterator only when a worker is free."""
    taking = threading.Lock()

    def work() -> None:
        while True:
            with taking:
                taken = list(islice(items, 1))
            if not taken:
                return
            run(taken[0])

    if workers == 1:
        work()
        return
    with ThreadPoolExecutor(workers) as pool:
        for future in [pool.submit(work) for _ in range(workers)]:
            future.result()

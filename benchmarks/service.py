"""`guardrails-gt serve`: what it adds to a check, with many streams open, and under overload.

The callers and the upstream run in this process, on loopback and on the same cores. Linux only.
"""

import asyncio
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks.common import Row, arguments, local_judge, run, support_cases
from guardrails_gt import Guard
from tests.support.command import free_port
from tests.support.service import CHAT, Started, request_body, serve_command

STREAMS = 200
CHUNKS_A_SECOND = 5
OVERLOAD_SECONDS = 30
_numbers = itertools.count(100)


@contextmanager
def serving(*options: str) -> Iterator[Started]:
    judge = ("--judge", "fast" if "--fast" in sys.argv else "local")
    with (
        tempfile.TemporaryDirectory() as folder,
        serve_command(folder, *judge, *options) as started,
    ):
        show_contention()
        yield started
        show_contention()


def show_contention() -> None:
    cpu, end = time.thread_time(), time.monotonic() + 1
    while time.monotonic() < end:
        pass
    print(f"(a busy loop gets {time.thread_time() - cpu:.0%} of a core)")


def cpu_seconds(service: Started) -> float:
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(service: Started) -> int:
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024


def spread(times: Sequence[float]) -> str:
    quantiles = np.quantile(times, (0.5, 0.95, 1)) * 1000
    return "median {:.1f} ms, 95th percentile {:.1f} ms, longest {:.0f} ms".format(*quantiles)


async def post(service: Started, path: str, body: Row) -> tuple[int, float]:
    """A request's status and time. An HTTP library would take more CPU than a refusal does."""
    started, content = time.perf_counter(), json.dumps(body)
    reader, writer = await asyncio.open_connection("127.0.0.1", service.caller.http.base_url.port)
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    writer.write(f"{head}content-length: {len(content)}\r\n\r\n{content}".encode())
    try:
        status = int((await reader.readline()).split()[1])
        return status, time.perf_counter() - started
    finally:
        writer.close()


def overhead() -> None:
    """The same short responses by turns, in this process and over HTTP."""
    guard, cases = Guard(judge=local_judge()), [arguments(c) for c in support_cases()[::18]]
    guard.warm()
    here, there, added, cpu_here = [], [], [], 0.0
    with serving() as service:
        guard.check(**distinct())
        service.caller.post("/v1/check", **distinct())
        cpu_there = -cpu_seconds(service)
        for case in cases:
            started, cpu = time.perf_counter(), time.process_time()
            guard.check(**case)
            here.append(time.perf_counter() - started)
            cpu_here += time.process_time() - cpu
            started = time.perf_counter()
            result = service.caller.post("/v1/check", **case).json()
            there.append(time.perf_counter() - started)
            added.append(there[-1] - result["usage"]["seconds"])
        cpu_there += cpu_seconds(service)
    median, outside = statistics.median(here), statistics.median(added)
    print(f"{len(cases)} checks, in process a median of {median * 1000:.0f} ms")
    print(f"over HTTP: {sum(there) / sum(here):.3f} of the time, {cpu_there / cpu_here:.3f} of CPU")
    print(f"outside the check itself: {outside * 1000:.1f} ms, {outside / median:.1%} of a check")


def streams() -> None:
    port = free_port()
    with serving("--upstream", f"http://127.0.0.1:{port}/v1") as service:
        asyncio.run(_probe_beside_streams(service, port))


async def _probe_beside_streams(service: Started, port: int) -> None:
    writers: list[asyncio.StreamWriter] = []
    chunk = json.dumps({"id": "1", "choices": [{"index": 0, "delta": {"content": " word"}}]})

    async def upstream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        writers.append(writer)

    async def write() -> None:
        for tick in itertools.count():
            for writer in writers[tick % 20 :: 20]:
                writer.write(f"data: {chunk}\n\n".encode())
            await asyncio.sleep(1 / CHUNKS_A_SECOND / 20)

    async def probe(title: str) -> None:
        # Another process measures, so that this one's work is not in the times.
        options = ["-s", "--rate", "20/s", "-w", "%{stderr}%{time_total} "]
        urls = [f"{service.caller.url}/healthz"] * 100
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        curl = await asyncio.create_subprocess_exec("curl", *options, *urls, **pipes)
        answers, times = await curl.communicate()
        assert answers.count(b"ok") == 100
        print(
            f"/healthz {title}:", spread([*map(float, times.split())]), f"{megabytes(service)} MB"
        )

    async with await asyncio.start_server(upstream, "127.0.0.1", port, backlog=STREAMS):
        await probe("alone")
        body = request_body(CHAT, stream=True)
        tasks = [asyncio.create_task(post(service, f"/v1/{CHAT}", body)) for _ in range(STREAMS)]
        async with asyncio.timeout(60):
            while len(writers) < STREAMS:
                await asyncio.sleep(0.1)
        await probe(f"with {STREAMS} streams that wait")
        tasks.append(asyncio.create_task(write()))
        await probe(f"with {STREAMS} streams of up to {CHUNKS_A_SECOND} chunks a second")
        assert not any(task.done() for task in tasks)
        for task in tasks:
            task.cancel()


def distinct() -> Row:
    """A check that no cache has seen. It is short, so that refusals weigh heavily beside it."""
    fee = next(_numbers)
    return {"response": f"You pay ${fee} for it.", "reference": f"The fee is ${fee}."}


def overload() -> None:
    with serving() as service:
        asyncio.run(_overload(service))


async def _overload(service: Started) -> None:
    answers: list[tuple[int, float]] = []

    async def ask() -> None:
        answers.append(await post(service, "/v1/check", distinct()))

    async def keep_asking() -> None:
        while True:
            await ask()

    await ask()
    # Two callers, so that the model never waits for the next request.
    cpu, before = cpu_seconds(service), len(answers)
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(keep_asking(), keep_asking()), 15)
    count = len(answers) - before
    rate, per_cpu = count / 15, count / (cpu_seconds(service) - cpu)
    print(f"capacity: {rate:.1f} checks a second, in {megabytes(service)} MB")

    answers.clear()
    cpu, started, tasks, sizes = cpu_seconds(service), time.monotonic(), [], {}
    for number in range(round(10 * rate * OVERLOAD_SECONDS)):
        await asyncio.sleep(started + number / (10 * rate) - time.monotonic())
        tasks.append(asyncio.create_task(ask()))
        if number % 20 == 0:
            sizes[(time.monotonic() - started) // 10] = megabytes(service)
    elapsed, cpu = time.monotonic() - started, cpu_seconds(service) - cpu
    served = sum(status == 200 for status, _ in answers)
    await asyncio.gather(*tasks)
    print(f"at ten times that, for {elapsed:.0f} s:", dict(Counter(s for s, _ in answers)))
    print(f"throughput {served / elapsed / rate:.0%}, and by CPU time {served / cpu / per_cpu:.0%}")
    refusals = [seconds for status, seconds in answers if status == 429]
    print("refusals:", spread(refusals), f"over 50 ms: {np.mean(np.array(refusals) > 0.05):.1%}")
    print("memory after every 10 s:", list(sizes.values()), "MB")


if __name__ == "__main__":
    run(overhead, streams, overload)

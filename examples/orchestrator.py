#!/usr/bin/env python3
"""Runs a workload as one task of an orchestrator. It needs only the standard library.

    towline submit -f examples/sync.yaml --dry-run -o json | python3 examples/orchestrator.py orders/2030-01-31

In Airflow, call run() from a task, with a key that all of the task's tries share:

    run(spec, f"{ti.dag_id}/{ti.run_id}/{ti.task_id}/{ti.map_index}")
"""

import http.client
import itertools
import json
import math
import os
import signal
import ssl
import sys
import time
import urllib.error
import urllib.request


class Failure(Exception):
    """The control plane refused a call, or the workload did not succeed."""


def call(method, path, body=None, patience=math.inf):
    """Repeats a call while the control plane is away. Every call made here is safe to repeat."""
    url = os.environ["TOWLINE_SERVER"].rstrip("/") + "/v1/workloads" + path
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", "Bearer " + os.environ["TOWLINE_TOKEN"].strip())
    trusted = ssl.create_default_context(cafile=os.environ.get("TOWLINE_CA_FILE")) if request.type == "https" else None
    deadline = time.monotonic() + patience
    while True:
        try:
            with urllib.request.urlopen(request, timeout=min(60, patience), context=trusted) as reply:
                return json.load(reply)
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code not in (408, 429):
                raise Failure(f"{error}: {error.read().decode()}") from None
            if time.monotonic() > deadline:
                raise
            print(f"{error}; trying again", file=sys.stderr)
            time.sleep(1)


def wait(workload):
    while workload["state"] not in ("succeeded", "failed", "cancelled"):
        workload = call("GET", f"/{workload['id']}?wait=30s")
    return workload


def run(spec, key):
    """Returns the workload once it has succeeded, and cancels it if the task is stopped first.

    A task that crashed finds its workload again by the key. If that one has failed or was
    cancelled, this is a retry, and starts the next.
    """
    for number in itertools.count(1):
        keyed = {**spec, "idempotencyKey": f"{key}/{number}"}
        try:
            workload = call("POST", "", keyed)
            if workload["state"] == "failed" or workload.get("reason") == "Cancelled":
                if wait(workload)["state"] != "succeeded":  # its pods stop before the next ones start
                    continue
            print(f"waiting for {workload['id']}", file=sys.stderr)
            workload = wait(workload)
        except Failure:
            raise
        except BaseException:
            # The stop may have come before the submission's reply, so the key finds the id.
            workload = call("POST", "", keyed, patience=10)
            call("POST", f"/{workload['id']}/cancel", patience=10)
            raise
        if workload["state"] != "succeeded":
            raise Failure(f"{workload['id']} {workload['state']}: {workload.get('message')}")
        return workload


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} KEY < workload.json")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        json.dump(run(json.load(sys.stdin.buffer), sys.argv[1]), sys.stdout)
    except Failure as failure:
        sys.exit(str(failure))

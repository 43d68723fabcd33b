"""Start or join Ray, without letting it speak to anything but its own nodes."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from privsdk._core import PrivsdkError

# Ray reads these as it is imported, and its nodes inherit them. Unless it is told that it cannot form
# clusters, it finds its own address with a socket towards a public resolver, and listens there.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
os.environ["TUNE_DISABLE_SIGINT_HANDLER"] = "1"

import ray
from ray._private import ray_constants
from ray._private.node import Node

_OBJECT_STORE_BYTES = 100 * 2**20
_CONNECT_SECONDS = 5


@contextmanager
def private_ray() -> Iterator[None]:
    """Keep the nodes that this process starts on loopback and silent, or else start none.

    Even with the dashboard and usage statistics off, Ray's API server asks cloud metadata addresses where it
    runs. No setting stops that, so the server is never started. If Ray renames the method, this fails.
    """
    if ray_constants.ENABLE_RAY_CLUSTER:
        raise PrivsdkError(
            "Ray was imported too early to be kept on loopback; run the command in a new process"
        )
    start_api_server = Node.start_api_server
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Node.start_api_server = start_api_server  # type: ignore[method-assign]


@contextmanager
def connect(address: str | None, jobs: int) -> Iterator[None]:
    """Join the cluster at `address`, or else run `jobs` workers here until the block ends."""
    # Counting TPUs would lead Ray to a metadata address too.
    local: dict[str, Any] = {
        "num_cpus": jobs,
        "resources": {"TPU": 0},
        "object_store_memory": _OBJECT_STORE_BYTES,
    }
    with private_ray():
        try:
            ray.init(
                address or "local",
                include_dashboard=False,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **({} if address else local),
            )
        except ConnectionError:
            raise PrivsdkError(
                f"{address or 'Ray'}: cannot join; run the command on one of the cluster's nodes"
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


def require_listener(address: str) -> None:
    """Refuse a wrong address at once. Ray would try it for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise PrivsdkError(f"{address}: is not an address; give the Ray head as HOST:PORT") from None
    except OSError:
        raise PrivsdkError(
            f"{address}: no Ray head answers there; start one, or leave out --address"
        ) from None


def gpus_for_training() -> int:
    return int("GPU" in ray.cluster_resources())

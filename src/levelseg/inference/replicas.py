"""One network on each of several devices."""

import copy
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

# One scan has the network, while another is read and a third is written.
SCANS_A_DEVICE = 3


class Replica:
    def __init__(self, network: nn.Module, inferer: Inferer, device: torch.device) -> None:
        self.network, self.inferer, self.device = network.to(device).eval(), inferer, device
        self._in_use = threading.RLock()

    def __call__(self, image: Tensor) -> tuple[Tensor, str]:
        """The scores of one image, and how the inferer came by them."""
        with self._in_use:
            return self.batch(image[None])[0], getattr(self.inferer, "last_mode", "sweep")

    def batch(self, images: Tensor) -> Tensor:
        with self._in_use:
            return self.inferer(images.to(self.device), self.network)


class Replicas:
    """Each scan takes the next free place, so a faster device gets more of them."""

    def __init__(self, network: nn.Module, inferer: Inferer, devices: Sequence[torch.device]) -> None:
        replicas = [Replica(*copy.deepcopy((network, inferer)), device) for device in devices[1:]]
        self._places: queue.SimpleQueue[Replica] = queue.SimpleQueue()
        for replica in [Replica(network, inferer, devices[0]), *replicas] * SCANS_A_DEVICE:
            self._places.put(replica)

    @contextmanager
    def take(self) -> Iterator[Replica]:
        replica = self._places.get()
        try:
            yield replica
        finally:
            self._places.put(replica)

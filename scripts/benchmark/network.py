"""Time WCNN4 alone, batched, at its paper's 256 px, on a GPU if there is one.

python -m scripts.benchmark.network
"""

import torch
from torch.utils.benchmark import Timer

from covid_bundle.networks import create_network
from covid_bundle.training import TrainingInferer, place_network

device = "cuda" if torch.cuda.is_available() else "cpu"
images = torch.rand(256 if device == "cuda" else 8, 3, 256, 256, device=device).to(memory_format=torch.channels_last)
network = place_network(create_network("wcnn4", num_classes=3), device).eval()
inferer = TrainingInferer(device=device, compile=device == "cuda")
with torch.no_grad():
    timer = Timer("inferer(images, network)", globals=globals(), num_threads=torch.get_num_threads())
    timer.timeit(2)
    print(f"{timer.blocked_autorange(min_run_time=2).median / len(images) * 1000:.3f} ms a slice on {device}")

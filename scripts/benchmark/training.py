"""Time training beside stock MONAI, on a GPU if there is one, and print Markdown tables.

    python -m scripts.benchmark.training speed TABLE [--limit N] [--set NAME=VALUE]...
    python -m scripts.benchmark.training accuracy TABLE [--recipe NAME] [--set NAME=VALUE]...

``speed`` is ResNet18 at 224 px on both sides, in the second epoch. ``accuracy`` is the time to 90 % on the validation
split; the stock recipe is stopped once it has had three times ours.
"""

import argparse
import csv
import multiprocessing
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai import transforms
from monai.data import CacheDataset, DataLoader
from monai.engines import SupervisedTrainer

from covid_bundle.cli.options import chosen_settings
from covid_bundle.workflows.launch import training_workflow
from scripts.benchmark import stock_monai
from scripts.benchmark.timing import STOCK, print_header, print_row, run_python

TARGET_ACCURACY, PATIENCE = 0.9, 3
# The stock script's cached data set cannot be handed to workers that are not forked.
FORKED_STOCK = f"""
import multiprocessing, runpy
multiprocessing.set_start_method("fork")
runpy.run_path({str(STOCK)!r}, run_name="__main__")
"""


def read_rows(table: Path, split: str) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    return [row | {"image": str(table.resolve().parent / row["image"])} for row in rows]


def speed(table: Path, folder: Path, limit: int | None, changes: dict[str, Any]) -> None:
    rows = read_rows(table, "train")
    rows = rows[:: max(1, len(rows) // (limit or len(rows)))][:limit] + read_rows(table, "val")[::20]
    with (part := folder / "part.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    theirs = run_python("-c", FORKED_STOCK, "train", part).lines[-1]["images_per_s"]

    settings = {"network_name": "resnet18", "pretrained": False, "image_size": stock_monai.SIZE, "epochs": 2}
    settings |= {"val_interval": 3, "allow_shared_patients": True, **changes}
    workflow = training_workflow(part, folder / "run", settings=settings)
    trainer, augmentation = workflow.trainer, workflow.trainer.prepare_batch
    clock: dict[str, float] = {}

    def finished() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed_augmentation(*arguments: Any) -> Any:
        batch = augmentation(*arguments)
        clock["waited"] += time.perf_counter() - clock["asked"]
        return batch

    trainer.prepare_batch = timed_augmentation
    trainer.add_event_handler(Events.EPOCH_STARTED, lambda: clock.update(started=finished(), waited=0))
    trainer.add_event_handler(Events.GET_BATCH_STARTED, lambda: clock.update(asked=time.perf_counter()))
    last_of_epoch = Events.ITERATION_COMPLETED(every=trainer.state.epoch_length)
    trainer.add_event_handler(last_of_epoch, lambda: clock.update(seconds=finished() - clock["started"]))
    workflow.run()
    ours = trainer.state.epoch_length * stock_monai.BATCH / clock["seconds"]
    print_header("Device", "Stock, images a second", "Ours", "Ratio", "Our time on loading and augmenting")
    print_row(stock_monai.DEVICE, theirs, ours, ours / theirs, f"{clock['waited'] / clock['seconds']:.1%}")


def accuracy(table: Path, folder: Path, recipe: str | None, settings: dict[str, Any]) -> None:
    started = time.perf_counter()
    workflow = training_workflow(
        table, folder / "run", recipe=recipe, settings=settings | {"allow_shared_patients": True}
    )
    ours: list[tuple[float, float]] = []

    @workflow.trainer.on(Events.EPOCH_COMPLETED)
    def note(trainer: Engine) -> None:
        ours.append((time.perf_counter() - started, workflow.evaluator.state.metrics["val_accuracy"]))
        if ours[-1][1] >= TARGET_ACCURACY:
            trainer.terminate()

    workflow.run()
    print_header("", "Epochs", "Seconds", "Best validation accuracy")
    for name, history in (("Ours", ours), ("Stock", stock_history(table, PATIENCE * ours[-1][0]))):
        print_row(name, len(history), round(history[-1][0]), f"{max(reached for _, reached in history):.3f}")


def stock_history(table: Path, most_seconds: float) -> list[tuple[float, float]]:
    """The stock script does not validate, so its trainer is replaced by one that does, after each of its epochs."""
    side = stock_monai.SIZE
    load = [
        transforms.LoadImaged("image", ensure_channel_first=True),
        transforms.ScaleIntensityd("image"),
        transforms.Resized("image", (side, side)),
    ]
    started, history = time.perf_counter(), []
    rows = [{"image": row["image"], "label": int(row["label"] == "covid")} for row in read_rows(table, "val")]
    batches = DataLoader(CacheDataset(rows, transforms.Compose(load), progress=False), batch_size=stock_monai.BATCH)

    class Validating(SupervisedTrainer):
        def run(self) -> None:  # type: ignore[override]
            super().run()
            with torch.no_grad():
                self.network.eval()
                predicted = [self.network(each["image"].to(stock_monai.DEVICE)).argmax(1).cpu() for each in batches]
            hits = torch.cat(predicted) == torch.tensor([row["label"] for row in rows])
            history.append((time.perf_counter() - started, float(hits.float().mean())))
            if history[-1][1] >= TARGET_ACCURACY or history[-1][0] > most_seconds:
                raise StopIteration

    vars(stock_monai)["SupervisedTrainer"] = Validating
    multiprocessing.set_start_method("fork", force=True)  # as in FORKED_STOCK
    with suppress(StopIteration):
        stock_monai.train(table, 1000, None, 2)
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("speed", "accuracy"))
    parser.add_argument("table", type=Path)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--recipe")
    parser.add_argument("--set", action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "speed":
            speed(arguments.table, Path(folder), arguments.limit, chosen_settings(arguments.set))
        else:
            accuracy(arguments.table, Path(folder), arguments.recipe, chosen_settings(arguments.set))


if __name__ == "__main__":
    main()

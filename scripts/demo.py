"""Install, train COVID-ResNet on phantoms, and score two phantoms that it has not seen."""

import time

from environment import install, python

install()
folder = f"runs/demo-{time.strftime('%Y%m%d-%H%M%S')}"
configs = ["configs/train.json", "configs/recipes/phantom.yaml"]
python("-m", "covid_bundle", "phantom", f"{folder}/cohort")
python(
    *("-m", "monai.bundle", "run", "training", "--config_file", configs),
    *("--dataset_dir", f"{folder}/cohort/cohort.csv", "--output_dir", f"{folder}/run"),
)
python("-m", "covid_bundle", "phantom", f"{folder}/unseen", "--studies", 2, "--seed", 1)
print("\nStudy 001 is clear, and 002 has ground glass:\n", flush=True)
python("-m", "covid_bundle", "predict", f"{folder}/unseen/studies", "--model", f"{folder}/run")

# The outlining network, on a table with the columns lung_mask and lesion_mask. docs/outlining.md describes it.
network_name: outline_net
network_arguments: {}
image_size: 192
epochs: 40
patience: null
slices_per_study: 64
batch_size: 16
optimizer_name: muon
learning_rate: "$0.001 if @initial_model or @outliner else 0.004"
weight_average: 0
rotation_degrees: 15
zoom: 0.12
shift: 0.06
noise: 0.055

cohort: {_target_: covid_bundle.training.outlining.load_masked_cohort, settings: "@settings"}
network_def: {_target_: covid_bundle.training.outlining.outlining_network, settings: "@settings"}
loss: {_target_: covid_bundle.training.outlining.PartialLabelLoss}
train#dataset: {_target_: covid_bundle.training.outlining.MaskedSlices, data: "$@cohort.part('train')", thickening: 0.25}
train#sampler:
  _target_: covid_bundle.training.outlining.MaskedSampler
  dataset: "@train#dataset"
  seed: $@settings.seed
  slices_per_study: $@settings.slices_per_study
train#dataloader#hold_on_device: false
train#augmentation: {_target_: covid_bundle.training.outlining.OutlineAugmentation, settings: "@settings"}
validate#dataset: {_target_: covid_bundle.training.outlining.MaskedSlices, data: "$@cohort.part('val')"}
validate#dataloader#hold_on_device: false
validate#validation: {_target_: covid_bundle.training.outlining.OutlineValidation, data: "@validate#dataset#data"}
validate#evaluator#prepare_batch: {_target_: covid_bundle.training.outlining.ChestView, size: $@settings.image_size}
training#_target_: covid_bundle.workflows.train_outliner

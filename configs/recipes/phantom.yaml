# Small and quick, with no download: enough for the phantoms of `covid-bundle phantom`.
image_size: 64
pretrained: false
epochs: 8
batch_size: 16
learning_rate: 0.001

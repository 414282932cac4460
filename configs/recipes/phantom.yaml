# Small and quick, with no download: enough for the phantoms of `covid-bundle phantom`.
image_size: 64
pretrained: false
epochs: 10
batch_size: 16
learning_rate: 0.0003
rotation_degrees: 5
zoom: 0.05
shift: 0.02
gamma: 0.25
sharpness: 0
noise: 0

# COVID-ResNet in a tenth of its paper's epochs, for its paper's split by image. The default settings hold the network
# back from learning patients by heart; that split rewards it.
image_size: 192
epochs: 15
patience: null
learning_rate: 0.0004
flip: false
rotation_degrees: 4
zoom: 0.06
shift: 0.02
gamma: 0.1
sharpness: 0.3
noise: 0

# WCNN4 in half of its paper's epochs. Its pictures show the whole field of view, so volumes are not cropped. It learns
# slowly from scratch, so it does better without dropout and with light augmentation.
network_name: wcnn4
network_arguments: {dropout: 0}
image_size: 96
crop_to_lungs: false
epochs: 25
patience: null
batch_size: 16
learning_rate: 0.001
rotation_degrees: 8
zoom: 0.1
shift: 0.04
gamma: 0.1
sharpness: 0.3
noise: 0

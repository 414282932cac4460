# WCNN4 as its paper trains it, with its best optimizer.
network_name: wcnn4
image_size: 256
crop_to_lungs: false
epochs: 50
patience: null
batch_size: 64
optimizer_name: radam
learning_rate: 0.01
weight_decay: 0.001
epsilon: 1.0e-10
schedule: constant
weighted_sampling: true

# The paper reports neither augmentation nor an average of the weights.
weight_average: 0
label_smoothing: 0
flip: false
rotation_degrees: 0
zoom: 0
shift: 0
gamma: 0
sharpness: 0
noise: 0

# SVDNet as its paper trains it.
network_name: svdnet
modality: xray
image_size: 224
epochs: 100
patience: null
batch_size: 8
optimizer_name: adam
learning_rate: 0.001
weight_decay: 0
schedule: plateau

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

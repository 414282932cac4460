# COVID-ResNet as its paper trains it. Its split shares patients, so reproducing it also needs allow_shared_patients.
image_size: 224
pretrained: false
epochs: 150
patience: null
optimizer_name: adam
learning_rate: 0.001
weight_decay: 0.00001
schedule: step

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

# MONAI's DenseNet121 in 3D, on the cropped lungs as one volume. It has no pretrained weights, and learns from one
# example a study, so it needs many epochs and hundreds of studies.
network_name: densenet121_3d
image_size: 96
volume_depth: 48
epochs: 60
patience: null
batch_size: 4
learning_rate: 0.0003
rotation_degrees: 10
zoom: 0.1
shift: 0.04
gamma: 0.2

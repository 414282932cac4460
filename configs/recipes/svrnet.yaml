# SVRNet in a tenth of its paper's epochs.
network_name: svrnet
modality: xray
image_size: 64
epochs: 10
batch_size: 16
learning_rate: 0.001
weighted_sampling: true
flip: false

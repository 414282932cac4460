# WCNN4 in a tenth of its paper's epochs. Its pictures show the whole field of view, so volumes are not cropped.
network_name: wcnn4
network_arguments: {dropout: 0.1}
image_size: 128
crop_to_lungs: false
epochs: 5
learning_rate: 0.001
weighted_sampling: true

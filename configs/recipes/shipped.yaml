# The shipped model, for the table that scripts/shipped_model/build_table.py writes. Its pictures are already varied in
# window, blur and noise.
network_name: lesion_net
network_arguments: {trunk: large}
window_width: 1000
epochs: 3
patience: null
learning_rate: 0.001
label_smoothing: 0.03
rotation_degrees: 12
zoom: 0.18
shift: 0.05
gamma: 0.2
sharpness: 0.4
noise: 0

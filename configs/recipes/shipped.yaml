# The shipped classifier, for the table that scripts/shipped_model/build_table.py writes. Its pictures are already varied in
# window, blur and noise.
network_name: lesion_net
network_arguments: {trunk: large}
image_size: 160
window_width: 1000
epochs: 2
mixed_precision: false
patience: null
learning_rate: 0.001
weight_average: 0
label_smoothing: 0.03
rotation_degrees: 12
zoom: 0.18
shift: 0.05
gamma: 0.2
sharpness: 0.4
noise: 0
model_card:
  data: >-
    Public chest CT slices, each drawn many times under another crop, blur, noise and window. Synthetic lesions are
    painted into 27 % of the training pictures, and look-alikes into many; validation and test data are unpainted.
    Trained on: CC-CCII by way of COVIDx CT (ccccii; Zhang et al. 2020), the SARS-CoV-2 CT-scan data set (sarscov2; Soares
    et al. 2020), LUNA16 and LIDC-IDRI, and TCIA's TCGA, NSCLC-Radiomics and Lung-PET-CT-Dx collections.
    Never trained on: MedSeg's Radiopaedia volumes and RICORD-1A, which validate, and COVID-CT-MD (Afshar et al. 2021) and
    UCSD COVID-CT (Zhao et al. 2020), which test. Labels are those data sets' own, and clear means only that they name no
    pneumonia. In sarscov2 the patients are model-inferred, and COVID-19 slices that another model found clear are not
    trained on.
  terms: >-
    The weights are for non-commercial research only, under CC BY-NC-SA 4.0, as their training data requires. They
    derive from timm's ImageNet weights for MobileNetV3.
  known_failures:
    - The rule for a study is fitted and measured on three dozen whole chests. Most of those without COVID-19 are model-labelled cancer and screening scans, and only one is an infection.
    - It tells COVID-19 from other pneumonia poorly. Ground glass of any cause, such as oedema or fibrosis, may be called covid.
    - Clear means no sign of pneumonia. Tumours, effusions and emphysema are meant to be called clear, but a large tumour may be called other_pneumonia.
    - Lesions that are faint, or that lie in few slices, may be missed, and COVID-19 often shows none.
    - Its training data is from 2020 or earlier, and says nothing of children, later variants or vaccinated patients.

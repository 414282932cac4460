data: >-
  It was trained on COVID-19 volumes and slices with their data sets' own masks: COVID-19-CT-Seg (Ma et al. 2021) and
  MedSeg's two sets, from Radiopaedia and the Italian Society of Medical Radiology. Chests without pneumonia and
  bodies without lung are from LIDC-IDRI, LUNA16, other TCIA collections, COVID-CT-MD (Afshar et al. 2021) and CC-CCII
  (Zhang et al. 2020). Where no mask was published, lungs are model-labelled, and so are the lesions in CC-CCII's slices
  of pneumonia. Painted lesions, haze, foam and gas, and the package's phantoms, make up the rest. It had 18
  epochs from ImageNet weights and then two more, which are those that its metadata lists.
terms: >-
  The weights are for non-commercial research only, under CC BY-NC-SA 4.0, as their training data requires. They derive
  from timm's ImageNet weights for MobileNetV4.
known_failures:
  - Opacity is of any cause. A tumour, collapse, fibrosis or the haze of a shallow breath may count as opacity.
  - It misses faint ground glass and spots of a few millimetres, and draws lesions tighter than some readers do.
  - Lung that is wholly airless may be left out, as may the thin rim of a base. An effusion or a raised liver may be taken for consolidated lung.
  - In slices thicker than 8 mm, the diaphragm may count as opacity.
  - It has seen no child's lungs. It finds small lungs by their place in the body, not by their size.

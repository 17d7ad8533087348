Collections:
- {Name: Recommended, README: configs/recommended/README.md}
Models:
- Name: transfer/recommended, MSTAR then SAMPLE
  In Collection: Recommended
  Config: configs/recommended/classifier_mstar-sample_b10inc1.py
  Metadata: {Training Resources: 'EPYC Zen 5, 1 thread', Measured At Commit: 450b7fc}
  Results:
  - Task: Image Classification
    Dataset: MSTAR, then SAMPLE
    Metrics: {Average accuracy: 99.69, Last accuracy: 99.69}
- Name: transfer/recommended, MSTAR then FUSAR
  In Collection: Recommended
  Config: configs/recommended/classifier_mstar-fusar_b10inc1.py
  Metadata: {Training Resources: 'EPYC Zen 5, 1 thread', Measured At Commit: 450b7fc}
  Results:
  - Task: Image Classification
    Dataset: MSTAR, then FUSAR-Ship
    Metrics: {Average accuracy: 98.5, Last accuracy: 97.4}

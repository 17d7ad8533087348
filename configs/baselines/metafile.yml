Collections:
- {Name: Baselines, README: configs/baselines/README.md}
Models:
- Name: baselines/joint
  In Collection: Baselines
  Config: configs/baselines/joint-fast_mstar_10.py
  Metadata: {Seconds: 124, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Last accuracy: 99.46}
- Name: baselines/finetune
  In Collection: Baselines
  Config: configs/baselines/finetune-fast_mstar_b2inc2.py
  Metadata: {Seconds: 138, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 44.47, Last accuracy: 22.52}
- Name: baselines/lwf
  In Collection: Baselines
  Config: configs/baselines/lwf-fast_mstar_b2inc2.py
  Metadata: {Seconds: 197, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 27.89, Last accuracy: 8.58}
- Name: baselines/icarl
  In Collection: Baselines
  Config: configs/baselines/icarl-fast_mstar_b2inc2.py
  Metadata: {Seconds: 168, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 95.03, Last accuracy: 91.09}
- Name: baselines/icarl-nme
  In Collection: Baselines
  Config: configs/baselines/icarl-nme-fast_mstar_b2inc2.py
  Metadata: {Seconds: 166, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.08, Last accuracy: 93.65}
- Name: baselines/lucir
  In Collection: Baselines
  Config: configs/baselines/lucir-fast_mstar_b2inc2.py
  Metadata: {Seconds: 201, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 92.17, Last accuracy: 84.74}
- Name: baselines/wa
  In Collection: Baselines
  Config: configs/baselines/wa-fast_mstar_b2inc2.py
  Metadata: {Seconds: 167, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 86.17, Last accuracy: 72.82}
- Name: baselines/bic
  In Collection: Baselines
  Config: configs/baselines/bic-fast_mstar_b2inc2.py
  Metadata: {Seconds: 165, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.41, Last accuracy: 91.92}
- Name: baselines/simplecil
  In Collection: Baselines
  Config: configs/baselines/simplecil-fast_mstar_b4inc1.py
  Metadata: {Seconds: 42, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 55.88, Last accuracy: 47.18}
- Name: baselines/fecam
  In Collection: Baselines
  Config: configs/baselines/fecam-fast_mstar_b4inc1.py
  Metadata: {Seconds: 29, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 74.83, Last accuracy: 66.39}
- Name: baselines/ranpac
  In Collection: Baselines
  Config: configs/baselines/ranpac-fast_mstar_b4inc1.py
  Metadata: {Seconds: 161, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 80.73, Last accuracy: 71.26}
- Name: baselines/alice
  In Collection: Baselines
  Config: configs/baselines/alice-fast_mstar_b4inc1-5shot.py
  Metadata: {Draws: 10, Training Resources: 'EPYC Zen 3, 1 thread', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 79.56, Std of average: 2.37, Last accuracy: 62.46}
- Name: validation/ranpac
  In Collection: Baselines
  Config: configs/baselines/ranpac-fast_mstar_b4inc1.py
  Metadata:
    Options: {validation: 0.2}
    Training Resources: EPYC Zen 3
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 82.19, Last accuracy: 73.17}
- Name: validation/ranpac, every phase
  In Collection: Baselines
  Config: configs/baselines/ranpac-fast_mstar_b4inc1.py
  Metadata:
    Options: {validation: 0.2}
    Note: The penalty is searched for in every phase.
    Training Resources: EPYC Zen 3
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 76.57, Last accuracy: 70.17}
- Name: mixed/joint-4
  In Collection: Baselines
  Config: configs/baselines/joint-fast_composed_4.py
  Metadata: {Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: af3b3eb}
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 97.9, New mAP50: 97.3, mAP50: 97.6}
- Name: mixed/finetune
  In Collection: Baselines
  Config: configs/baselines/finetune-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 0.0, New mAP50: 93.9, mAP50: 46.9, Gap to joint: 50.7}
- Name: mixed/lwf
  In Collection: Baselines
  Config: configs/baselines/lwf-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 69.6, New mAP50: 94.2, mAP50: 81.9, Gap to joint: 15.7}
- Name: mixed/sid
  In Collection: Baselines
  Config: configs/baselines/sid-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 90.3, New mAP50: 94.9, mAP50: 92.6, Gap to joint: 5.0}
- Name: mixed/rilod
  In Collection: Baselines
  Config: configs/baselines/rilod-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 2.1, New mAP50: 95.7, mAP50: 48.9, Gap to joint: 48.7}
- Name: mixed/erd
  In Collection: Baselines
  Config: configs/baselines/erd-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 95.7, New mAP50: 92.7, mAP50: 94.2, Gap to joint: 3.4}
- Name: mixed/joint-7
  In Collection: Baselines
  Config: configs/baselines/joint-fast_composed_7.py
  Metadata: {Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: af3b3eb}
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 97.9, New mAP50: 99.4, mAP50: 98.1}
- Name: mixed/erd-4
  In Collection: Baselines
  Config: configs/baselines/erd-fast_composed_2+2+2+1.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 90.4, New mAP50: 98.8, mAP50: 91.6, Gap to joint: 6.5}
- Name: apart/joint-4
  In Collection: Baselines
  Config: configs/baselines/joint-fast_composed_4.py
  Metadata: {Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: af3b3eb}
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 95.5, New mAP50: 95.5, mAP50: 95.5}
- Name: apart/finetune
  In Collection: Baselines
  Config: configs/baselines/finetune-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 0.0, New mAP50: 66.0, mAP50: 33.0, Gap to joint: 62.5}
- Name: apart/lwf
  In Collection: Baselines
  Config: configs/baselines/lwf-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 64.9, New mAP50: 68.4, mAP50: 66.6, Gap to joint: 28.9}
- Name: apart/sid
  In Collection: Baselines
  Config: configs/baselines/sid-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 69.4, New mAP50: 65.7, mAP50: 67.5, Gap to joint: 28.0}
- Name: apart/rilod
  In Collection: Baselines
  Config: configs/baselines/rilod-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 67.8, New mAP50: 67.7, mAP50: 67.7, Gap to joint: 27.8}
- Name: apart/erd
  In Collection: Baselines
  Config: configs/baselines/erd-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 68.1, New mAP50: 65.6, mAP50: 66.8, Gap to joint: 28.6}
- Name: apart/joint-7
  In Collection: Baselines
  Config: configs/baselines/joint-fast_composed_7.py
  Metadata: {Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: af3b3eb}
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 92.9, New mAP50: 90.7, mAP50: 92.6}
- Name: apart/erd-4
  In Collection: Baselines
  Config: configs/baselines/erd-fast_composed_2+2+2+1.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 49.4, New mAP50: 15.8, mAP50: 44.6, Gap to joint: 48.0}

Collections:
- Name: HFKR
  README: configs/hfkr/README.md
  Paper: {Title: Hierarchical Frequency-Guided Knowledge Reconstruction for SAR Incremental Target Detection,
    URL: 'https://doi.org/10.3390/rs17183214'}
Models:
- Name: mixed/hfkr
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: b063679
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 95.3, New mAP50: 92.2, mAP50: 93.8, Gap to joint: 3.9}
- Name: mixed/hfkr-other
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 70.4, New mAP50: 94.3, mAP50: 82.4, Gap to joint: 15.3}
- Name: mixed/hfkr-4
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2+2+1.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 90.2, New mAP50: 98.8, mAP50: 91.4, Gap to joint: 6.7}
- Name: apart/hfkr
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 67.8, New mAP50: 66.1, mAP50: 67.0, Gap to joint: 28.5}
- Name: apart/hfkr-other
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 69.2, New mAP50: 65.7, mAP50: 67.5, Gap to joint: 28.0}
- Name: apart/hfkr-4
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2+2+1.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {Old mAP50: 50.3, New mAP50: 15.7, mAP50: 45.4, Gap to joint: 47.2}
- Name: apart/db2
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.features.wavelet: db2}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {mAP50: 66.8}
- Name: apart/coif2
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.features.wavelet: coif2}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {mAP50: 66.8}
- Name: apart/haar-high
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.features.wavelet: haar, model.distillers.features.low_weight: 0.0,
      model.distillers.features.high_weight: 16.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {mAP50: 67.1}
- Name: apart/db2-high
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.features.wavelet: db2, model.distillers.features.low_weight: 0.0,
      model.distillers.features.high_weight: 16.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {mAP50: 67.2}
- Name: apart/coif2-high
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.features.wavelet: coif2, model.distillers.features.low_weight: 0.0,
      model.distillers.features.high_weight: 16.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart
    Metrics: {mAP50: 66.9}
- Name: mixed-validation/hfkr
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed, validation
    Metrics: {mAP50: 96.9}
- Name: mixed-validation/hfkr-other
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed, validation
    Metrics: {mAP50: 82.9}
- Name: mixed-validation/kl
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0, model.distillers.response.type: KLResponse}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed, validation
    Metrics: {mAP50: 53.2}
- Name: apart-validation/hfkr
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart, validation
    Metrics: {mAP50: 69.9}
- Name: apart-validation/hfkr-other
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 8.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart, validation
    Metrics: {mAP50: 69.1}
- Name: apart-validation/kl
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_composed_2+2.py
  Metadata:
    Options: {model.bbox_head.exclusion_weight: 0.0, model.distillers.response.type: KLResponse}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, apart, validation
    Metrics: {mAP50: 75.3}
- Name: ssdd/hfkr
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_ssdd-composed_1+2.py
  Metadata:
    Options: {train_dataloader.dataset.validation: 0.15}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: af3b3eb
  Results:
  - Task: Object Detection
    Dataset: SSDD, then composed MSTAR scenes
    Metrics: {Ships before: 86.3, Ships after: 82.5, 'Ships after, all scenes': 79.1, Vehicles: 32.6}
- Name: detectors/gfl, joint training
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_msar_2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70, T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {mAP50: 97.88}
- Name: detectors/gfl, HFKR
  In Collection: HFKR
  Config: configs/hfkr/gfl-fast_msar_2+2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70]
      - [T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 94.31, New mAP50: 92.29, mAP50: 93.3, Gap to joint: 4.58}
- Name: detectors/atss, joint training
  In Collection: HFKR
  Config: configs/hfkr/atss-fast_msar_2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70, T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {mAP50: 96.93}
- Name: detectors/atss, HFKR
  In Collection: HFKR
  Config: configs/hfkr/atss-fast_msar_2+2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70]
      - [T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 95.08, New mAP50: 95.08, mAP50: 95.08, Gap to joint: 1.84}
- Name: detectors/fcos, joint training
  In Collection: HFKR
  Config: configs/hfkr/fcos-fast_msar_2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70, T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {mAP50: 97.37}
- Name: detectors/fcos, HFKR
  In Collection: HFKR
  Config: configs/hfkr/fcos-fast_msar_2+2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70]
      - [T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 95.47, New mAP50: 95.48, mAP50: 95.48, Gap to joint: 1.89}
- Name: detectors/retinanet, joint training
  In Collection: HFKR
  Config: configs/hfkr/retinanet-fast_msar_2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70, T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {mAP50: 96.75}
- Name: detectors/retinanet, HFKR
  In Collection: HFKR
  Config: configs/hfkr/retinanet-fast_msar_2+2.py
  Metadata:
    Options:
      sources:
        _delete_: true
        composed: {type: VOC}
      train_dataloader.dataset.unseen: drop
      test_dataloader.dataset.unseen: ignore
      amp: true
      phases:
      - [BMP2, BTR70]
      - [T72, BTR60]
    Note: The package's code was that of 1301a5e.
    Training Resources: EPYC Zen 5, 1 thread
    Recorded In Commit: 450b7fc
  Results:
  - Task: Object Detection
    Dataset: Composed MSTAR scenes, mixed
    Metrics: {Old mAP50: 93.07, New mAP50: 92.36, mAP50: 92.71, Gap to joint: 4.03}
Quoted:
- Table: '4'
  Task: Object Detection
  Dataset: MSAR, 2+2
  Results:
  - Name: Without HFKR
    Metrics: {mAP50: 70.9}
- Table: '5'
  Task: Object Detection
  Dataset: 'MSAR, 2+2: old / new / all'
  Results:
  - Name: HFKR
    Metrics: {Old mAP50: 72.7, New mAP50: 78.1, mAP50: 75.4}
  - Name: Joint training
    Metrics: {Old mAP50: 79.8, New mAP50: 79.2, mAP50: 79.5}
  - Name: RILOD
    Metrics: {Old mAP50: 57.5, New mAP50: 68.1, mAP50: 62.8}
  - Name: SID
    Metrics: {Old mAP50: 76.4, New mAP50: 47.1, mAP50: 61.7}
    Note: The table misprints 47.1 as 45.1
  - Name: ERD
    Metrics: {Old mAP50: 75.4, New mAP50: 69.8, mAP50: 72.6}
  - Name: IDCOD
    Metrics: {Old mAP50: 68.0, New mAP50: 78.2, mAP50: 73.1}
    Note: Not implemented
  - Name: Tian et al.
    Metrics: {Old mAP50: 73.9, New mAP50: 72.4, mAP50: 73.1}
    Note: Not implemented
- Table: '6'
  Task: Object Detection
  Dataset: 'Aircraft, 2+2+2+1: after phases 2 / 3 / 4'
  Results:
  - Name: HFKR
    Metrics: {mAP50 after phase 2: 71.4, mAP50 after phase 3: 70.5, mAP50 after phase 4: 74.0}
  - Name: Joint training
    Metrics: {mAP50 after phase 2: 75.7, mAP50 after phase 3: 73.2, mAP50 after phase 4: 76.8}
  - Name: RILOD
    Metrics: {mAP50 after phase 2: 62.9, mAP50 after phase 3: 58.4, mAP50 after phase 4: 66.6}
  - Name: SID
    Metrics: {mAP50 after phase 2: 68.2, mAP50 after phase 3: 68.0, mAP50 after phase 4: 72.8}
  - Name: ERD
    Metrics: {mAP50 after phase 2: 65.2, mAP50 after phase 3: 68.3, mAP50 after phase 4: 73.0}
  - Name: IDCOD
    Metrics: {mAP50 after phase 2: 56.1, mAP50 after phase 3: 63.9, mAP50 after phase 4: 60.8}
    Note: Not implemented
  - Name: Tian et al.
    Metrics: {mAP50 after phase 2: 65.8, mAP50 after phase 3: 68.4, mAP50 after phase 4: 68.2}
    Note: Not implemented

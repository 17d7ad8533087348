Collections:
- Name: IncSAR
  README: configs/incsar/README.md
  Paper: {Title: 'IncSAR: A Dual Fusion Incremental Learning Framework for SAR Target Recognition'}
Models:
- Name: fast/sarcnn
  In Collection: IncSAR
  Config: configs/incsar/sarcnn_mstar_b4inc1.py
  Metadata: {Seconds: 112, Note: The time is the whole command's., Training Resources: 'EPYC Zen 3, 2
      cores', Recorded In Commit: 1920fa1}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.31, Last accuracy: 98.1}
- Name: papers/incsar
  In Collection: IncSAR
  Config: configs/incsar/incsar_mstar_b4inc1.py
  Metadata:
    Options: {amp: true}
    Seconds: 2873
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: 28fa479
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.73, Last accuracy: 98.31}
- Name: papers/incsar-lite, ViT-Ti
  In Collection: IncSAR
  Config: configs/incsar/incsar-lite_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.vit.backbone.name: vit_tiny_patch16_224.augreg_in21k_ft_in1k}
    Seconds: 185
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.85, Last accuracy: 98.1}
- Name: papers/incsar-lite, ViT-Ti, padded
  In Collection: IncSAR
  Config: configs/incsar/incsar-lite_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.vit.backbone.name: vit_tiny_patch16_224.augreg_in21k_ft_in1k, train_dataloader.dataset.pipeline.1.size: 224,
      test_dataloader.dataset.pipeline.1.size: 224}
    Networks From: papers/incsar-lite, ViT-Ti
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 99.24, Last accuracy: 98.72}
- Name: papers/incsar-latt
  In Collection: IncSAR
  Config: configs/incsar/incsar-latt_mstar_b4inc1.py
  Metadata: {Seconds: 1213, Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 94.07, Last accuracy: 93.98}
- Name: papers/incsar-latt, padded
  In Collection: IncSAR
  Config: configs/incsar/incsar-latt_mstar_b4inc1.py
  Metadata:
    Options: {train_dataloader.dataset.pipeline.1.size: 224, test_dataloader.dataset.pipeline.1.size: 224}
    Networks From: papers/incsar-latt
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 99.25, Last accuracy: 97.98}
- Name: papers/incsar-latt, its CNN alone
  In Collection: IncSAR
  Config: configs/incsar/incsar-latt_mstar_b4inc1.py
  Metadata:
    Options: {model.neck: null, model.backbone.vit: null}
    Networks From: papers/incsar-latt
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.93, Last accuracy: 96.54}
- Name: ablations/sarcnn, no RPCA
  In Collection: IncSAR
  Config: configs/incsar/sarcnn_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.cnn.denoiser: null}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.8, Last accuracy: 96.62}
- Name: ablations/sarcnn, no projection
  In Collection: IncSAR
  Config: configs/incsar/sarcnn_mstar_b4inc1.py
  Metadata:
    Options: {model.readout.projection: null}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 95.89, Last accuracy: 94.56}
- Name: ablations/sarcnn, no decorrelation
  In Collection: IncSAR
  Config: configs/incsar/sarcnn_mstar_b4inc1.py
  Metadata:
    Options: {model.readout.penalty: 10000000000000.0}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 59.04, Last accuracy: 53.61}
- Name: ablations/incsar-fast
  In Collection: IncSAR
  Config: configs/incsar/incsar-fast_mstar_b4inc1.py
  Metadata: {Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.02, Last accuracy: 97.98}
- Name: ablations/incsar-fast, ViT alone
  In Collection: IncSAR
  Config: configs/incsar/incsar-fast_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.cnn: null, model.backbone.vit.every: 1, train_cfg.max_epochs: 10}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 64.67, Last accuracy: 48.62}
- Name: ablations/incsar-fast, ViT alone, first penalty
  In Collection: IncSAR
  Config: configs/incsar/incsar-fast_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.cnn: null, model.backbone.vit.every: 1, train_cfg.max_epochs: 10, increment.model.readout.penalty: first-phase}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 73.24, Last accuracy: 68.29}
- Name: ablations/incsar-fast, ViT alone, untuned
  In Collection: IncSAR
  Config: configs/incsar/incsar-fast_mstar_b4inc1.py
  Metadata:
    Options: {model.backbone.cnn: null, model.backbone.vit.every: 1, train_cfg.max_epochs: 10, model.backbone.vit.backbone.scale_shift: false,
      train_cfg.type: ClosedFormLoop}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 51.37, Last accuracy: 31.22}
- Name: fast/sarcnn, B2Inc2
  In Collection: IncSAR
  Config: configs/incsar/sarcnn_mstar_b2inc2.py
  Metadata: {Seconds: 75, Training Resources: 'EPYC Zen 3, 1 thread', Measured At Commit: 243ad9c}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.39, Last accuracy: 94.6}
- Name: papers/incsar-lite, ViT-Ti, B2Inc2
  In Collection: IncSAR
  Config: configs/incsar/incsar-lite_mstar_b2inc2.py
  Metadata:
    Options: {model.backbone.vit.backbone.name: vit_tiny_patch16_224.augreg_in21k_ft_in1k}
    Seconds: 230
    Training Resources: EPYC Zen 3, 1 thread
    Measured At Commit: 243ad9c
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.01, Last accuracy: 94.56}
- Name: papers/incsar-lite, ViT-Ti, B2Inc2, padded
  In Collection: IncSAR
  Config: configs/incsar/incsar-lite_mstar_b2inc2.py
  Metadata:
    Options: {model.backbone.vit.backbone.name: vit_tiny_patch16_224.augreg_in21k_ft_in1k, train_dataloader.dataset.pipeline.1.size: 224,
      test_dataloader.dataset.pipeline.1.size: 224}
    Networks From: papers/incsar-lite, ViT-Ti, B2Inc2
    Training Resources: EPYC Zen 3, 1 thread
    Measured At Commit: 243ad9c
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 98.99, Last accuracy: 98.02}
Quoted:
- Table: IV
  Task: Image Classification
  Dataset: MSTAR, B4Inc1
  Results:
  - Name: IncSAR
    Metrics: {Average accuracy: 99.27, Last accuracy: 99.22}
    Run: papers/incsar
    Note: One crop size, where the paper pads
  - Name: IncSAR-Lite
    Metrics: {Average accuracy: 98.63, Last accuracy: 97.77}
    Stand-in: papers/incsar-lite, ViT-Ti, padded
    Note: ViT-Ti in TinyViT's place, padded
  - Name: IncSAR-LAtt
    Metrics: {Average accuracy: 99.34, Last accuracy: 98.39}
    Run: papers/incsar-latt, padded
    Note: Only with the paper's padding, which reveals the class
  - Name: DualPrompt
    Metrics: {Average accuracy: 51.48, Last accuracy: 33.73}
    Note: Not implemented
  - Name: iCaRL
    Metrics: {Average accuracy: 65.89, Last accuracy: 52.66}
  - Name: FOSTER
    Metrics: {Average accuracy: 68.21, Last accuracy: 59.42}
    Note: Not implemented
  - Name: SimpleCIL
    Metrics: {Average accuracy: 84.63, Last accuracy: 76.87}
    Stand-in: baselines/simplecil
    Note: ViT-Ti on 96 px. The table swaps the average with the drop.
  - Name: APER, adapter
    Metrics: {Average accuracy: 84.83, Last accuracy: 76.99}
    Note: Not implemented
  - Name: APER, scale and shift
    Metrics: {Average accuracy: 89.66, Last accuracy: 80.95}
    Note: Not implemented
  - Name: MEMO
    Metrics: {Average accuracy: 90.98, Last accuracy: 85.15}
    Note: Not implemented
  - Name: FeCAM
    Metrics: {Average accuracy: 93.0, Last accuracy: 87.59}
    Stand-in: baselines/fecam
    Note: ViT-Ti on 96 px
  - Name: RanPAC
    Metrics: {Average accuracy: 97.2, Last accuracy: 94.23}
    Stand-in: baselines/ranpac
    Note: ViT-Ti on 96 px
  - Name: Pan et al., last accuracy
    Metrics: {Last accuracy: 74.65}
    Note: Not implemented
  - Name: ICAC
    Metrics: {Average accuracy: 96.65, Last accuracy: 91.76}
    Note: Not implemented. Its own row averages 95.71.
- Table: V
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: IncSAR
    Metrics: {Average accuracy: 99.44, Last accuracy: 99.22}
  - Name: IncSAR-Lite
    Metrics: {Average accuracy: 99.7, Last accuracy: 99.38}
    Stand-in: papers/incsar-lite, ViT-Ti, B2Inc2, padded
    Note: ViT-Ti in TinyViT's place, padded
  - Name: IncSAR-LAtt
    Metrics: {Average accuracy: 98.66, Last accuracy: 97.9}
  - Name: Hu et al.
    Metrics: {Average accuracy: 88.13, Last accuracy: 84.6}
    Note: Not implemented
  - Name: SSF-IL
    Metrics: {Average accuracy: 98.05}
    Note: Not implemented
  - Name: MLAKDN
    Metrics: {Average accuracy: 97.96, Last accuracy: 94.5}
    Note: Not implemented
  - Name: DERDN
    Metrics: {Average accuracy: 97.11, Last accuracy: 93.7}
    Note: Not implemented
  - Name: HPecIL
    Metrics: {Average accuracy: 97.99, Last accuracy: 96.16}
    Note: Not implemented
  - Name: RanPAC
    Metrics: {Average accuracy: 96.68, Last accuracy: 95.13}
- Table: VII
  Task: Image Classification
  Dataset: MSTAR, then OpenSARShip
  Results:
  - Name: IncSAR
    Metrics: {Average accuracy: 98.62, Last accuracy: 96.01}
  - Name: IncSAR-Lite
    Metrics: {Average accuracy: 98.98, Last accuracy: 96.08}
  - Name: IncSAR-LAtt
    Metrics: {Average accuracy: 98.17, Last accuracy: 96.66}
  - Name: iCaRL
    Metrics: {Average accuracy: 94.1, Last accuracy: 89.99}
  - Name: ECIL
    Metrics: {Average accuracy: 95.61, Last accuracy: 89.34}
    Note: Not implemented
  - Name: ECIL+
    Metrics: {Average accuracy: 96.57, Last accuracy: 92.26}
    Note: Not implemented
  - Name: HPecIL
    Metrics: {Average accuracy: 97.1, Last accuracy: 94.07}
    Note: Not implemented
- Table: VIII
  Task: Image Classification
  Dataset: Aircraft, MSTAR, then OpenSARShip
  Results:
  - Name: IncSAR
    Metrics: {Average accuracy: 96.78, Last accuracy: 93.7}
  - Name: IncSAR-Lite
    Metrics: {Average accuracy: 96.73, Last accuracy: 93.42}
  - Name: IncSAR-LAtt
    Metrics: {Average accuracy: 96.57, Last accuracy: 94.67}
- Table: IX
  Task: Image Classification
  Dataset: MSTAR, B4Inc1
  Results:
  - Name: SAR-CNN with RPCA
    Metrics: {Average accuracy: 98.58, Last accuracy: 98.14}
    Run: fast/sarcnn
  - Name: SAR-CNN without RPCA
    Metrics: {Average accuracy: 96.45, Last accuracy: 95.67}
    Run: ablations/sarcnn, no RPCA
  - Name: ViT-B/16, projection alone
    Metrics: {Average accuracy: 85.48, Last accuracy: 77.57}
  - Name: ViT-B/16, decorrelation alone
    Metrics: {Average accuracy: 98.56, Last accuracy: 96.0}
  - Name: ViT-B/16, untuned
    Metrics: {Average accuracy: 98.83, Last accuracy: 96.66}
    Stand-in: ablations/incsar-fast, ViT alone, untuned
    Note: ViT-Ti on 96 px
  - Name: ViT-B/16, tuned
    Metrics: {Average accuracy: 98.84, Last accuracy: 97.69}
    Stand-in: ablations/incsar-fast, ViT alone
    Note: ViT-Ti on 96 px
  - Name: TinyViT, untuned
    Metrics: {Average accuracy: 97.53, Last accuracy: 92.49}
  - Name: ViT-Ti, tuned
    Metrics: {Average accuracy: 96.55, Last accuracy: 91.92}
    Stand-in: ablations/incsar-fast, ViT alone
    Note: 96 px, where the paper pads to 224 px
- Table: X
  Task: Image Classification
  Dataset: Aircraft, B4Inc1
  Results:
  - Name: IncSAR
    Metrics: {Average accuracy: 97.78, Last accuracy: 98.31}
  - Name: IncSAR-Lite
    Metrics: {Average accuracy: 97.92, Last accuracy: 97.92}
  - Name: IncSAR-LAtt
    Metrics: {Average accuracy: 97.21, Last accuracy: 96.69}
  - Name: IncSAR without RPCA
    Metrics: {Average accuracy: 97.52, Last accuracy: 96.31}
  - Name: IncSAR-Lite without RPCA
    Metrics: {Average accuracy: 94.94, Last accuracy: 83.31}
  - Name: SAR-CNN with RPCA
    Metrics: {Average accuracy: 97.89, Last accuracy: 97.0}
  - Name: SAR-CNN without RPCA
    Metrics: {Average accuracy: 97.35, Last accuracy: 96.0}
  - Name: ViT-B/16, untuned
    Metrics: {Average accuracy: 91.77, Last accuracy: 80.92}
  - Name: ViT-B/16, tuned
    Metrics: {Average accuracy: 97.18, Last accuracy: 97.08}
  - Name: FeCAM
    Metrics: {Average accuracy: 77.3, Last accuracy: 77.69}
  - Name: RanPAC
    Metrics: {Average accuracy: 95.54, Last accuracy: 94.38}
- Table: XI
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: SAR-CNN as the second branch
    Metrics: {Average accuracy: 99.14, Last accuracy: 98.76}
  - Name: DenseNet-121 as the second branch
    Metrics: {Average accuracy: 97.92, Last accuracy: 96.33}
  - Name: ResNet-18 as the second branch
    Metrics: {Average accuracy: 98.47, Last accuracy: 97.24}
  - Name: ResNet-101 as the second branch
    Metrics: {Average accuracy: 98.37, Last accuracy: 97.53}
  - Name: VGG-19 as the second branch
    Metrics: {Average accuracy: 98.3, Last accuracy: 97.11}
  - Name: CLIP-ViT-L/14 as the second branch
    Metrics: {Average accuracy: 98.39, Last accuracy: 96.54}
- Table: XII
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: IncSAR, 80% of the chips
    Metrics: {Average accuracy: 99.19, Last accuracy: 98.93}
  - Name: IncSAR, 50% of the chips
    Metrics: {Average accuracy: 98.66, Last accuracy: 98.14}
  - Name: IncSAR, 30% of the chips
    Metrics: {Average accuracy: 97.48, Last accuracy: 96.54}
  - Name: IncSAR-Lite, 80% of the chips
    Metrics: {Average accuracy: 99.7, Last accuracy: 99.55}
  - Name: IncSAR-Lite, 50% of the chips
    Metrics: {Average accuracy: 98.99, Last accuracy: 98.8}
  - Name: IncSAR-Lite, 30% of the chips
    Metrics: {Average accuracy: 97.35, Last accuracy: 93.61}
  - Name: IncSAR-LAtt, 80% of the chips
    Metrics: {Average accuracy: 98.59, Last accuracy: 97.98}
  - Name: IncSAR-LAtt, 50% of the chips
    Metrics: {Average accuracy: 97.83, Last accuracy: 96.66}
  - Name: IncSAR-LAtt, 30% of the chips
    Metrics: {Average accuracy: 96.17, Last accuracy: 94.1}
- Table: XIII
  Task: Image Classification
  Dataset: Aircraft, B4Inc1
  Results:
  - Name: IncSAR, 80% of the chips
    Metrics: {Average accuracy: 98.23, Last accuracy: 98.31}
  - Name: IncSAR, 50% of the chips
    Metrics: {Average accuracy: 95.39, Last accuracy: 90.77}
  - Name: IncSAR, 30% of the chips
    Metrics: {Average accuracy: 91.52, Last accuracy: 94.85}
  - Name: IncSAR-Lite, 80% of the chips
    Metrics: {Average accuracy: 97.89, Last accuracy: 98.31}
  - Name: IncSAR-Lite, 50% of the chips
    Metrics: {Average accuracy: 93.6, Last accuracy: 96.92}
  - Name: IncSAR-Lite, 30% of the chips
    Metrics: {Average accuracy: 90.09, Last accuracy: 82.92}
  - Name: IncSAR-LAtt, 80% of the chips
    Metrics: {Average accuracy: 94.66, Last accuracy: 94.31}
  - Name: IncSAR-LAtt, 50% of the chips
    Metrics: {Average accuracy: 94.14, Last accuracy: 93.85}
  - Name: IncSAR-LAtt, 30% of the chips
    Metrics: {Average accuracy: 88.86, Last accuracy: 88.0}

Collections:
- Name: Hybrid loss
  README: configs/bic/README.md
  Paper: {Title: SAR Target Incremental Recognition Based on Hybrid Loss Function and Class-Bias Correction,
    URL: 'https://doi.org/10.3390/app12031279'}
Models:
- Name: papers/bic
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2.py
  Metadata:
    Options: {amp: true}
    Seconds: 1180
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: cf0d653
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.38, Last accuracy: 91.75}
- Name: papers/bic, 128 px
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2_128px.py
  Metadata:
    Options: {amp: true}
    Seconds: 3549
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: 28fa479
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 93.29, Last accuracy: 81.65}
- Name: fast/bic-fast
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2.py
  Metadata: {Seconds: 287, Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 97.4, Last accuracy: 93.81}
- Name: fast/bic-fast, 30 epochs
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata: {Seconds: 126, Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 95.87, Last accuracy: 91.38}
- Name: ablations/bic-fast, no correction
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {steps.correction: null}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 95.59, Last accuracy: 91.67}
- Name: ablations/bic-fast, no correction or separation
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {steps.correction: null, model.distillers.separation: null}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 92.73, Last accuracy: 86.85}
- Name: validation/bic, linear
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2.py
  Metadata:
    Options: {validation: 0.2, amp: true}
    Note: 24 epochs, with the learning rate falling at 16 and 21. Linear pixels.
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: cf0d653
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 96.25}
- Name: validation/bic, linear, offset penalty
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2.py
  Metadata:
    Options: {validation: 0.2, amp: true}
    Note: 24 epochs, with the learning rate falling at 16 and 21. Linear pixels, and a penalty of 0.1
      on the offset.
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: cf0d653
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 90.87}
- Name: validation/bic, log
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2.py
  Metadata:
    Options: {validation: 0.2, amp: true}
    Note: 24 epochs, with the learning rate falling at 16 and 21.
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: cf0d653
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 97.17}
- Name: validation/bic, log, no correction
  In Collection: Hybrid loss
  Config: configs/bic/resnet18_mstar_b2inc2.py
  Metadata:
    Options: {validation: 0.2, amp: true}
    Note: 24 epochs, with the learning rate falling at 16 and 21. No correction.
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: cf0d653
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 98.04}
- Name: validation/bic-fast
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2.py
  Metadata:
    Options: {validation: 0.2}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 98.02}
- Name: validation/bic-fast, 30 epochs
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2}
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 97.45}
- Name: validation/bic-fast, SAR-ACD then MSTAR
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_acd-mstar_b4inc1.py
  Metadata:
    Options: {validation: 0.2, amp: true}
    Training Resources: EPYC Zen 5, 1 thread
    Measured At Commit: 1301a5e
  Results:
  - Task: Image Classification
    Dataset: SAR-ACD, then MSTAR, validation
    Metrics: {Average accuracy: 46.56, Last accuracy: 30.25}
- Name: validation/bic-fast, SAR-ACD then MSTAR, offset alone
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_acd-mstar_b4inc1.py
  Metadata:
    Options: {validation: 0.2, steps.correction.align: false, amp: true}
    Training Resources: EPYC Zen 5, 1 thread
    Measured At Commit: 1301a5e
  Results:
  - Task: Image Classification
    Dataset: SAR-ACD, then MSTAR, validation
    Metrics: {Average accuracy: 62.51, Last accuracy: 70.85}
- Name: fast/bic-fast, B5Inc5
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b5inc5.py
  Metadata: {Seconds: 423, Training Resources: 'EPYC Zen 3, 1 thread', Measured At Commit: 243ad9c}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 97.96, Last accuracy: 96.45}
- Name: fast/bic-fast, B1Inc1
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b1inc1.py
  Metadata: {Seconds: 553, Training Resources: 'EPYC Zen 3, 1 thread', Measured At Commit: 243ad9c}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.42, Last accuracy: 94.14}
- Name: fast/bic-fast, 3 orders
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2.py
  Metadata: {Draws: 3, Seconds: 480, Training Resources: 'EPYC Zen 3, 1 thread', Measured At Commit: 243ad9c}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 96.4, Std of average: 1.08, Last accuracy: 93.57}
- Name: choices/bic-fast, as it is
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2}
    Seconds: 277
    Training Resources: Xeon at 2 GHz, 1 thread
    Measured At Commit: b07a241
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 98.19, Last accuracy: 94.93}
- Name: choices/bic-fast, margin 0.2
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2, model.distillers.separation.margin: 0.2}
    Seconds: 320
    Training Resources: Xeon at 2 GHz, 1 thread
    Measured At Commit: b07a241
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 98.87, Last accuracy: 97.37}
- Name: choices/bic-fast, wider shifts
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2, train_dataloader.dataset.pipeline.1.size: 78}
    Seconds: 279
    Training Resources: Xeon at 2 GHz, 1 thread
    Measured At Commit: b07a241
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 93.68, Last accuracy: 89.49}
- Name: choices/bic-fast, held-out offset
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2, train_dataloader.dataset.reserve: 2, steps.correction.data: reserved}
    Seconds: 281
    Training Resources: Xeon at 2 GHz, 1 thread
    Measured At Commit: b07a241
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 96.43, Last accuracy: 91.74}
- Name: choices/bic-fast, offset alone
  In Collection: Hybrid loss
  Config: configs/bic/resnet18-fast_mstar_b2inc2_30e.py
  Metadata:
    Options: {validation: 0.2, steps.correction.align: false}
    Seconds: 359
    Training Resources: Xeon at 2 GHz, 1 thread
    Measured At Commit: b07a241
  Results:
  - Task: Image Classification
    Dataset: MSTAR, validation
    Metrics: {Average accuracy: 98.36, Last accuracy: 97.19}
Quoted:
- Table: '2'
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: Hybrid loss and bias correction
    Metrics: {Average accuracy: 97.73}
    Run: papers/bic
    Note: One class order, where the paper takes a mean of three
  - Name: iCaRL
    Metrics: {Average accuracy: 83.13}
    Stand-in: baselines/icarl
    Note: The fast recipe, 30 epochs
  - Name: iCaRL by nearest mean
    Metrics: {Average accuracy: 86.95}
    Stand-in: baselines/icarl-nme
    Note: The fast recipe, 30 epochs
  - Name: LUCIR
    Metrics: {Average accuracy: 92.71}
    Stand-in: baselines/lucir
    Note: The fast recipe, 30 epochs
  - Name: LUCIR by nearest mean
    Metrics: {Average accuracy: 94.23}
  - Name: CBesIL
    Metrics: {Average accuracy: 93.92}
    Note: Not implemented
- Table: '2'
  Task: Image Classification
  Dataset: MSTAR, B5Inc5
  Results:
  - Name: Hybrid loss and bias correction
    Metrics: {Average accuracy: 98.04}
    Stand-in: fast/bic-fast, B5Inc5
    Note: The fast recipe, one class order
  - Name: iCaRL
    Metrics: {Average accuracy: 92.68}
  - Name: iCaRL by nearest mean
    Metrics: {Average accuracy: 93.97}
  - Name: LUCIR
    Metrics: {Average accuracy: 94.54}
  - Name: LUCIR by nearest mean
    Metrics: {Average accuracy: 95.17}
  - Name: CBesIL
    Metrics: {Average accuracy: 93.1}
    Note: Not implemented
- Table: '2'
  Task: Image Classification
  Dataset: MSTAR, B1Inc1
  Results:
  - Name: Hybrid loss and bias correction
    Metrics: {Average accuracy: 97.17}
    Stand-in: fast/bic-fast, B1Inc1
    Note: The fast recipe, one class order
  - Name: iCaRL
    Metrics: {Average accuracy: 84.55}
  - Name: iCaRL by nearest mean
    Metrics: {Average accuracy: 86.51}
  - Name: LUCIR
    Metrics: {Average accuracy: 89.1}
  - Name: LUCIR by nearest mean
    Metrics: {Average accuracy: 90.83}
  - Name: CBesIL
    Metrics: {Average accuracy: 94.21}
    Note: Not implemented
- Table: '3'
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: No correction
    Metrics: {Average accuracy: 92.8}
    Stand-in: ablations/bic-fast, no correction
    Note: The fast recipe, 30 epochs
  - Name: No correction or separation
    Metrics: {Average accuracy: 87.99}
    Stand-in: ablations/bic-fast, no correction or separation
    Note: The fast recipe, 30 epochs
- Table: '4'
  Task: Image Classification
  Dataset: MSTAR, B2Inc2
  Results:
  - Name: 1 exemplar of each class
    Metrics: {Average accuracy: 79.83}
  - Name: 5 exemplars of each class
    Metrics: {Average accuracy: 91.92}
  - Name: 10 exemplars of each class
    Metrics: {Average accuracy: 95.54}
  - Name: 30 exemplars of each class
    Metrics: {Average accuracy: 97.87}
  - Name: 40 exemplars of each class
    Metrics: {Average accuracy: 98.18}
  - Name: 50 exemplars of each class
    Metrics: {Average accuracy: 98.39}
- Table: '4'
  Task: Image Classification
  Dataset: MSTAR, B1Inc1
  Results:
  - Name: 1 exemplar of each class
    Metrics: {Average accuracy: 76.61}
  - Name: 5 exemplars of each class
    Metrics: {Average accuracy: 87.97}
  - Name: 10 exemplars of each class
    Metrics: {Average accuracy: 93.48}
  - Name: 30 exemplars of each class
    Metrics: {Average accuracy: 97.58}
  - Name: 40 exemplars of each class
    Metrics: {Average accuracy: 97.87}
  - Name: 50 exemplars of each class
    Metrics: {Average accuracy: 98.21}

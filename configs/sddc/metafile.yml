Collections:
- Name: SDDC
  README: configs/sddc/README.md
  Paper: {URL: 'https://doi.org/10.11999/JEIT231470'}
Models:
- Name: papers/sddc
  In Collection: SDDC
  Config: configs/sddc/resnet18_mstar_b4inc1-5shot.py
  Metadata: {Draws: 10, Seconds: 2608, Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 81.45, Std of average: 0.98, Last accuracy: 64.52}
- Name: papers/sddc, no tuning
  In Collection: SDDC
  Config: configs/sddc/resnet18_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.train_cfg.type: ClosedFormLoop}
    Draws: 10
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 81.12, Std of average: 1.13, Last accuracy: 64.38}
- Name: papers/sddc, full rate
  In Collection: SDDC
  Config: configs/sddc/resnet18_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.optim_wrapper.paramwise_cfg: null}
    Draws: 3
    Note: Recorded to one decimal.
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 54.6}
- Name: fast/sddc-fast
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata: {Draws: 10, Seconds: 42, Training Resources: 'EPYC Zen 3, 2 cores', Recorded In Commit: 0aeba9e}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 83.24, Std of average: 2.43, Last accuracy: 67.34}
- Name: ablations/sddc-fast, no tuning
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.train_cfg.type: ClosedFormLoop}
    Draws: 10
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 83.19, Std of average: 2.43}
- Name: ablations/sddc-fast, no tuning or rotation
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.train_cfg.type: ClosedFormLoop, model.augments.rotated: null}
    Draws: 10
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 78.94, Std of average: 3.52}
- Name: ablations/sddc-fast, no tuning or mixing
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.train_cfg.type: ClosedFormLoop, model.augments.mixed: null}
    Draws: 10
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 84.47, Std of average: 1.92}
- Name: ablations/sddc-fast, no tuning or virtual classes
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options: {increment.train_cfg.type: ClosedFormLoop, model.augments: null}
    Draws: 10
    Training Resources: EPYC Zen 3, 2 cores
    Recorded In Commit: 0aeba9e
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 79.79, Std of average: 3.89}
- Name: ablations/sddc-fast, 3 draws
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata: {Draws: 3, Training Resources: 'EPYC Zen 5, 2 cores', Recorded In Commit: 8f43c1d}
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 82.98}
- Name: ablations/sddc-fast, every layer
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options:
      increment.model.backbone.frozen: []
    Draws: 3
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: 8f43c1d
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 81.21, Std of average: 3.94}
- Name: ablations/sddc-fast, no imprinting
  In Collection: SDDC
  Config: configs/sddc/resnet18-fast_mstar_b4inc1-5shot.py
  Metadata:
    Options:
      increment.steps.imprint: null
      increment.optim_wrapper.optimizer.lr: 0.001
      increment.model.backbone.frozen: ['']
    Draws: 3
    Training Resources: EPYC Zen 5, 2 cores
    Recorded In Commit: 8f43c1d
  Results:
  - Task: Image Classification
    Dataset: MSTAR
    Metrics: {Average accuracy: 76.24, Std of average: 2.04}
Quoted:
- Table: '3'
  Task: Image Classification
  Dataset: MSTAR, B4Inc1, five shots
  Results:
  - Name: SDDC
    Metrics: {Average accuracy: 81.73}
    Run: papers/sddc
    Note: Only when tuned at a hundredth of the paper's learning rate
  - Name: No tuning
    Metrics: {Average accuracy: 79.5}
    Run: papers/sddc, no tuning
  - Name: No tuning, mixed classes alone
    Metrics: {Average accuracy: 78.35}
    Stand-in: ablations/sddc-fast, no tuning or rotation
    Note: The fast recipe
  - Name: No tuning, rotated classes alone
    Metrics: {Average accuracy: 77.79}
    Stand-in: ablations/sddc-fast, no tuning or mixing
    Note: The fast recipe
  - Name: No tuning or virtual classes
    Metrics: {Average accuracy: 75.26}
    Stand-in: ablations/sddc-fast, no tuning or virtual classes
    Note: The fast recipe
  - Name: Every layer tuned
    Metrics: {Average accuracy: 73.3}
    Stand-in: ablations/sddc-fast, every layer
    Note: The fast recipe
  - Name: No imprinting
    Metrics: {Average accuracy: 75.81}
    Stand-in: ablations/sddc-fast, no imprinting
    Note: The fast recipe, with a frozen backbone

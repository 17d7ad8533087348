Import:
- configs/incsar/metafile.yml
- configs/bic/metafile.yml
- configs/sddc/metafile.yml
- configs/hfkr/metafile.yml
- configs/baselines/metafile.yml
- configs/recommended/metafile.yml

# iCaRL, predicting by the nearest mean of exemplars.
_base_ = ['./icarl-fast_mstar_b2inc2.py']

model = dict(readout=dict(type='NearestMean', normalise=True))
steps = dict(readout=dict(type='FitReadout', from_exemplars=True))

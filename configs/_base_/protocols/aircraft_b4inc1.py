# IncSAR's order, which is also SDDC's.
phases = [['other', 'A220', 'Boeing787', 'Boeing737'], ['A320/321'], ['ARJ21'], ['A330']]

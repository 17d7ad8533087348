# As near to the aircraft order as SAR-ACD's six classes allow.
phases = [['A220', 'Boeing787', 'Boeing737', 'A320321'], ['ARJ21'], ['A330']]

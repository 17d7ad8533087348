"""The page on which an analyst accepts, rejects and relabels a model's predictions."""

"""What users call: the command line and its verbs."""

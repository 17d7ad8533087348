randomness = dict(seed=0)
default_hooks = dict(logger=dict(type='LoggerHook', interval=50))
log_processor = dict(window_size=50)
log_level = 'INFO'

# The papers do not list their chips. These are cut from the official split, up to their counts.
data_root = 'data/sar-aircraft'
sources = dict(
    aircraft=dict(
        type='BoxChips', source=dict(type='SARAircraft'), min_size=128, max_train=2000, max_test=200
    )
)

Collections:
- {Name: Recommended, README: configs/recommended/README.md}
Models: []

name: hsb
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.15
  - pip
  - pip:
      - --editable .
